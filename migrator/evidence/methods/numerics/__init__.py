"""Evidence from MIOpenDriver, which runs a solver and checks its result."""
