"""A room's page over HTTP, for this machine's own browser alone.

The address has a random token in its path. A request must also name a loopback host, which defeats
DNS rebinding, and must not come from another site's page.
"""

import logging
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import msgspec

from mcps_agents.live.commands import Command
from mcps_agents.live.room import Room
from mcps_agents.pages.bundle import live_page

try:
    import flask
    from werkzeug import exceptions
    from werkzeug.serving import make_server
except ModuleNotFoundError as error:
    raise ImportError('--web needs: pip install "mcps-agents[web]"') from error

LOOPBACK = "127.0.0.1"
LARGEST_REQUEST = 64_000  # bytes
_WATCH_SECONDS = 20  # after which a page that waits for news is told that there is none
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve(room: Room, port: int) -> None:
    """Print the address, open it if a person is at the terminal, and work until Ctrl-C."""
    with closing(room), listening(room, port) as address, suppress(KeyboardInterrupt):
        print(f"The board is at {address} until you press Ctrl-C.", flush=True)
        if sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        room.run()


@contextmanager
def listening(room: Room, port: int = 0) -> Iterator[str]:
    """Yield the page's address. Its commands are answered while the caller lets the room `run`."""
    token = secrets.token_urlsafe(18)
    # Otherwise the address of each request is printed, with the token.
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:
        bound = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise ValueError(f"Cannot listen on port {port}: {error.strerror}") from None
    with bound:
        server = make_server(LOOPBACK, port, _app(room, token), threaded=True, fd=bound.fileno())
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{bound.getsockname()[1]}/{token}/"
        finally:
            server.shutdown()


def _app(room: Room, token: str) -> flask.Flask:
    app, page, request = flask.Flask(__name__, static_folder=None), live_page(), flask.request
    app.config.update(MAX_CONTENT_LENGTH=LARGEST_REQUEST, TRUSTED_HOSTS=[LOOPBACK, "localhost"])

    @app.before_request
    def admit() -> None:
        own = request.host_url.rstrip("/")  # which raises for a host that is not trusted
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        is_link = request.headers.get("Sec-Fetch-Dest") == "document"  # as from a notebook
        if request.headers.get("Origin", own) != own or (is_foreign and not is_link):
            raise exceptions.Forbidden("This server answers only its own page.")
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            raise exceptions.Forbidden("Open the whole address that the command printed.")

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(exceptions.HTTPException)
    def refuse(error: exceptions.HTTPException) -> flask.Response:
        is_large = isinstance(error, exceptions.RequestEntityTooLarge)
        cause = f"A request may have {LARGEST_REQUEST:,} bytes." if is_large else error.description
        return _json({"error": cause}, error.code)

    @app.get(f"/{token}/")
    def index() -> str:
        return page

    @app.get(f"/{token}/posts/<int:since>")
    def posts(since: int) -> flask.Response:
        return _json(room.bulletin.read(since, _WATCH_SECONDS))

    @app.get(f"/{token}/images/<int:number>")
    def image(number: int) -> flask.Response:
        for kind, content in room.pictures.images[number : number + 1]:
            return flask.Response(content, 200, {"Cache-Control": "private, max-age=86400"}, kind)
        raise exceptions.NotFound(f"There is no image {number}.")

    @app.post(f"/{token}/command")
    def command() -> flask.Response:
        try:
            return _json(room.ask(msgspec.json.decode(request.get_data(), type=Command)))
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise exceptions.BadRequest(str(error)) from None

    return app


def _json(data: object, status: int | None = 200) -> flask.Response:
    return flask.Response(
        flask.json.dumps(data, sort_keys=False), status, mimetype="application/json"
    )
