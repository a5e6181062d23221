"""Learning a game from self-play: `run.py` races the models, and each has a folder."""
