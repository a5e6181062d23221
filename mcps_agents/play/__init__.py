"""From text to a game, and a game in progress or on record."""
