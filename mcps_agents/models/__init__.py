"""What knows a game without searching it: evaluators, patterns, and the file of their weights."""
