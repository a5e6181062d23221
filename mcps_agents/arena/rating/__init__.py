"""Rating one player on a scale that never moves: see docs/rating.md.

`ladder` gives the levels' ratings, `estimate` fits the player's and chooses its opponents, `play`
runs the games, and `result` shows the outcome.
"""
