"""Guiding a search by an `Evaluator`: a user's function, or a learned model.

There are two ways, and each takes any evaluator. `leaves.py` asks about every new leaf, in batches.
`lazy.py` asks only about nodes that have had some visits, and lets playouts do the rest.
`credit.py` finds out how far the lazy way may trust a user's function.
"""
