"""A user's network in a file. See docs/checkpoints.md.

`network.py` reads the file and checks the shapes. Each format has a module with a `Runtime`, which
is imported only when such a file is used. None of them runs code from a file that is not `trusted`.
`cache.py` decides how long a loaded file is kept.
"""
