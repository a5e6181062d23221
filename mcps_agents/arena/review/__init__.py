"""Finding where games were lost: see docs/review.md.

`run` spreads the games over workers, `judge` values each move, `result` sums them up, and `page`
writes the HTML page, with the boards of `pictures`.
"""
