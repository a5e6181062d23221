"""Private copies of an env in the middle of a game."""
