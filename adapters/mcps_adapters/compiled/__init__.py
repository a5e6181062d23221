"""Simulating a game whose rules are machine code."""
