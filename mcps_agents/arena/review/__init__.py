"""Finding where games were lost: see docs/review.md.

`run` spreads the games over workers, `judge` compares each move's `outlook` with the best one's,
`result` sums them up, and `page` describes them to the board in a browser.
"""
