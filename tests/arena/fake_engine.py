"""A GTP engine that misbehaves on genmove: fake_engine.py BEHAVIOUR [FILE FOR ITS PROCESS IDS]."""

import os
import subprocess
import sys
import time

behaviour = sys.argv[1]
print("A banner, which is not GTP", flush=True)
for line in sys.stdin:
    if not line.startswith("genmove"):
        refuse = behaviour == "refuse" and line.startswith("play")
        print("? illegal move\r\n\r" if refuse else "=\r\n\r", flush=True)
    elif behaviour in ("hang", "escape"):
        sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(60)"]
        child = subprocess.Popen(sleeper, start_new_session=behaviour == "escape")
        with open(sys.argv[2], "a") as file:
            print(os.getpid(), child.pid, os.getppid(), file=file)
        time.sleep(60)
    elif behaviour == "chatter":
        while True:
            print("thinking", flush=True)
    elif behaviour == "die":
        sys.exit("out of memory")
    else:
        print(f"= {'a1' if behaviour == 'refuse' else behaviour}\n", flush=True)
