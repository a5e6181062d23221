"""The one search. Start reading at `loop.py`; the paper's formula is in `selection.py`."""
