"""The paper's search: the loop, the tree, and the statistics behind its three estimates."""
