"""Collecting evidence on a GPU, and deriving a verdict from it anywhere."""
