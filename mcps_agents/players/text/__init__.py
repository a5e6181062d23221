"""Language models as players.

`dialogue` asks for one move, `replies` finds it in an answer, `player` is the agent, and `chat`
gets its answers from a server.
"""
