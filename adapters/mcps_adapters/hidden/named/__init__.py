"""The option `hidden`: redrawing named attributes, so that they fit what the player has seen."""
