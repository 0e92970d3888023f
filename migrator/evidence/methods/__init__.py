"""The ways in which a migration can be confirmed. `registry` lists them."""
