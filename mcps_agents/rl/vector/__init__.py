"""Many episodes against an opponent at once. See docs/rl.md.

`env` speaks to Gymnasium, and hands each episode to `compiled` or, if it needs Python, to `looped`.
Both write to one `results`. `compiled` runs the machine code of `steps`, and seats `opponents`.
`searches` runs those that need Python between moves, and `all_seats` is a looped env for self-play.
"""
