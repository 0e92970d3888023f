"""What a DB holds, what has changed in it, and what that costs."""
