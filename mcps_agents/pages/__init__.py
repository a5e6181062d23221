"""The board in a browser, which a review's file and the live page share.

Python describes games as plain data: `pictures` has their positions and moves, and `games` the
rest. `bundle` puts that into one page with the scripts in static/, where main.js is the guide.
"""
