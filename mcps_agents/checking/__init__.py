"""`mcps check`: random games that check a game's rules, or compare a port with its env."""
