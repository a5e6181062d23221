"""Models for games with secrets. Each reads only one player's own observations and moves."""
