"""Simulating a game that runs in Python."""
