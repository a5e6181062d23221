"""From text to a game, and a game in progress or on record.

`games` makes the env that a user names. A `Session` plays it, and a `Transcript` holds a game that
was played. `notations` puts any game into words. `stones` has the session for GTP and SGF,
in which either colour may move at any time.
"""
