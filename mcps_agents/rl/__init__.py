"""Envs in which a learner faces an opponent.

`opposition` plays the seats that no learner holds. `env` shows the rest of the game to Gymnasium,
`wrapper` shows it to PettingZoo, and `vector` plays many such games at once. A `league` is a
pool of `members` that keeps score, and each env makes a `roster` of agents from its pool.
"""
