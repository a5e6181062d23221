"""Best-first minimax, for a model whose values are better and cheaper than playouts."""
