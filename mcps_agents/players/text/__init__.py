"""Language models as players.

`dialogue` asks for one move, `replies` finds it in an answer with the help of `names`, `player` is
the agent, and `chat` gets its answers from a server.
"""
