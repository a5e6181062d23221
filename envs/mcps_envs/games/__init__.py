"""The games. A large one has a folder, whose `__init__` holds its env."""
