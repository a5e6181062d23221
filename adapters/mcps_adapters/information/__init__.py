"""What one player of a game with secrets knows, and the whole tree of such a game."""
