"""Learning a response to one fixed player, by games against it: see docs/exploit.md.

`responder` is what learns, `run` plays its games, and `result` shows what it found.
"""
