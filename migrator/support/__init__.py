"""Small helpers that know nothing of MIOpen."""
