"""How the tree and its statistics lie in memory."""
