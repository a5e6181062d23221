"""`mcps check`: random games that find slips in a game, and where a port differs from its env."""
