"""The machine with the GPU: its device, its environment, and the MIOpen build on it."""
