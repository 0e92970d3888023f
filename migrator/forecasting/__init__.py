"""What a build will say of every DB, by its own test on a stand-in for each GPU."""
