"""A stand-in for a language model, as a function and as a chat server on loopback."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mcps_agents import TextPlayer


def legal_moves(prompt):
    return re.search(r"^Legal moves: (.*)", prompt, re.MULTILINE)[1].split(", ")


def first_move(prompt):
    first, *_, last = legal_moves(prompt) * 2
    return f"I could play {last}, but there is better.\n\n**Move:** {first}"


PLAYER = TextPlayer(first_move)


def completion(text, ending="stop"):
    message = {"role": "assistant", "content": text}
    return 200, {"choices": [{"message": message, "finish_reason": ending}]}


@contextmanager
def serving(answer):
    """Yield a url, and the requests so far. `answer(prompt)` gives a status and a body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            requests.append((self.path, {k.lower(): v for k, v in self.headers.items()}, body))
            status, content = answer(body["messages"][-1]["content"])
            if status is None:
                return  # which drops the connection
            data = json.dumps(content).encode()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(data)))
            self.send_header("retry-after-ms", "1")
            self.send_header("location", f"{url}/elsewhere")
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield url, requests
        finally:
            server.shutdown()
