"""Temporal-difference learning of the cheap model, in games that look one move ahead."""
