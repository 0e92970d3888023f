"""The containers that a DB file comes in: bzip2, plain text and SQLite."""
