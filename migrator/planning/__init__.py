"""From a DB's text and its migrations to entry-level changes. It reads no file and writes none."""
