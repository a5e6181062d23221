"""Planning a move. To learn the algorithm, read `plain_mcps.py` first.

The rest of the product uses a `searcher`. That makes each `move` with a `planner`, which is the
`tree_planner` unless `dynamic` programming suits the env better.
"""
