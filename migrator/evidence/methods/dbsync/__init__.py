"""Evidence from StaticFDBSync, which asks a MIOpen build whether each entry is still valid."""
