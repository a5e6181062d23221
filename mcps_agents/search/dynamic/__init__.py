"""Planning by dynamic programming, in a Gymnasium env whose observation is its whole state."""
