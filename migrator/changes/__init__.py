"""Changes to a DB as values: making, undoing and merging them. Knows nothing of migrations."""
