"""What compiled code is written with. It knows no game and no search."""
