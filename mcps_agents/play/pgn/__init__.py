"""Records of chess in Portable Game Notation, by python-chess.

`files` cuts a file into games, `reading` follows their moves, and `writing` makes a record.
"""
