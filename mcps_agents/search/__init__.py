"""Monte Carlo tree search. Read `core/loop.py` first; docs/architecture.md has the map."""
