"""The expression language of `when` and `let`."""
