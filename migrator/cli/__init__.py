"""The `migrate` command: parse the arguments, call one function, render its result."""
