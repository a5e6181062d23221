"""Matches and tournaments between any players, on any game.

`match` plans the games, `dispatch` hands them to a pool, `referee` plays
one, `log` keeps it, `scoreboard` adds them up with `statistics`, and `results` and `plot`
show the outcome. `sources` finds played games in logs and SGF files, each as a `transcript`.
"""
