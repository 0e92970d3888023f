"""From a failing log to the text of a migration."""
