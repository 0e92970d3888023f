"""The verbs and their results. Each function here is one `migrate` command, and the Python API."""
