"""Games of an agent against itself, recorded as training data."""
