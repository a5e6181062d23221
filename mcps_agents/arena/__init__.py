"""Matches and tournaments between any players, on any game, and what is built on them.

`plan` says which games a match has, `match` runs them, `dispatch` hands them to a pool, and
`referee` plays one. `log` keeps them as `records`, `scoreboard` adds them up with `statistics`, and
`results` shows the outcome. Before a log is resumed, `identity` and `replay_check` make sure that
it is of the same game and players.
"""
