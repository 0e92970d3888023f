"""What a workspace stores: settings, ledgers and change records, and how they are written safely."""
