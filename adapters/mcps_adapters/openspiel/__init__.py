"""OpenSpiel's games, searched through their own states. See docs/openspiel.md.

`route` finds the state in what an agent is given, and `simulator` plays on from it. `worlds` and
`histories` redraw what the mover cannot see. `env` makes a game into an env for matches.

Only `loading` imports OpenSpiel. Whoever hands us a state has imported it already.
"""
