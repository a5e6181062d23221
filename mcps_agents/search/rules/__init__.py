"""The selection rules. Each file has a formula, and a class with its options and its `Rule`."""
