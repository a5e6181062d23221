"""A tiny UCI engine that plays the moves on its command line, and notes what it is told.

In place of a move, `hang` never answers and `die` exits. It imports nothing, and so starts at once.
"""

import os
import sys
import time

notes, *moves = sys.argv[1:]
with open(notes, "a", buffering=1) as file:
    print(f"pid {os.getpid()}", file=file)
    for line in sys.stdin:
        file.write(line)
        command = line.split()[0]
        if command == "uci":
            print("option name UCI_Elo type spin default 1500 min 1000 max 3000")
            print("option name UCI_LimitStrength type check default false")
            print("option name Skill Level type spin default 20 min 0 max 20\nuciok", flush=True)
        elif command == "isready":
            print("readyok", flush=True)
        elif command == "quit" or (command == "go" and moves[0] == "die"):
            break
        elif command == "go":
            time.sleep(600 * (moves[0] == "hang"))
            print("bestmove", moves.pop(0), flush=True)
