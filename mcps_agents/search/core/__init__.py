"""The paper's search: the loop, selection, and the statistics behind its three estimates."""
