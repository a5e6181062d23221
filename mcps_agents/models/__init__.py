"""What knows a game without searching it: evaluators, models, and the file of their weights."""
