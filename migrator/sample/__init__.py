"""Synthetic DBs, a simulated MIOpen build, and the demo that uses both."""
