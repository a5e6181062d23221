"""Records of Go and Hex in the Smart Game Format.

`files` turns a file into main lines, `header` works out the game, the size and the komi, `reading`
follows the moves, and `writing` makes a record of one of our games.
"""
