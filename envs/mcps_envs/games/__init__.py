"""The games. Each module holds one game's compiled rules, and then its env."""
