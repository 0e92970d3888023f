"""What a workspace stores (settings, ledgers and change records), and how to write it safely."""
