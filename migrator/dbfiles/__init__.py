"""MIOpen's DB files: names, keys, records and containers. Knows nothing of migrations."""
