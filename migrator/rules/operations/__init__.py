"""What a migration can do: one module for each `kind`. `registry` lists them."""
