"""What the tests share: a workspace to drive, a mock machine, and a plain reference."""
