"""The board in a browser with the planner behind it: see docs/web.md.

`server` takes the `commands` of a page to the `room`, which carries them out in one thread, and
posts what changes on a `bulletin`. The room has `games` to show, an `analysis` of one position,
and in `mcps play` a `table` at which a `duel` goes on.
"""
