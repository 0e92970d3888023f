"""One plain function for each verb. `migrator` exports them as the Python API."""
