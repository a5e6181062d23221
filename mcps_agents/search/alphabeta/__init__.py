"""Alpha-beta. `loop.py` is the algorithm, and the other files are its uses."""
