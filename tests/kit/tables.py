"""Names for the rows of parameter tables."""


def text_id(value):
    """A row is named by its strings, and its other values are left out."""
    if isinstance(value, str):
        return value
    return ""
