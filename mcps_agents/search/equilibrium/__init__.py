"""Playing a mixture of moves, and solving a small game with secrets for one."""
