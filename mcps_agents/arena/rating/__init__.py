"""Rating one player on a scale that never moves: see docs/rating.md.

`panel` defines the opponents, and `ladder` gives their ratings in one game, which `survey`
measures. `estimate` fits the player's rating, `schedule` chooses its opponents, `play` runs the
games, and `result` shows the outcome.
"""
