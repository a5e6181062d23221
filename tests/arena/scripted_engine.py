"""A GTP engine with set answers: scripted_engine.py TRANSCRIPT [START=ANSWER,ANSWER...]...

A command gets the next answer of the first START that it begins with, and the last one repeats.
The answer ? is a refusal. Of the other commands, only the required ones are known.
"""

import sys

REQUIRED = ("boardsize", "clear_board", "komi", "play", "quit")

rules = (argument.split("=") for argument in sys.argv[2:])
script = {start: answers.split(",") for start, answers in rules}
for line in sys.stdin:
    with open(sys.argv[1], "a") as transcript:
        transcript.write(line)
    otherwise = ["" if line.startswith(REQUIRED) else "?"]
    answers = next((script[start] for start in script if line.startswith(start)), otherwise)
    answer = answers.pop(0) if len(answers) > 1 else answers[0]
    print("? refused\n" if answer == "?" else f"= {answer}\n", flush=True)
