"""A record of one of our games."""

from sgfmill import sgf_grammar

from mcps_agents.play.games import Env
from mcps_agents.play.sgf.header import APPLICATION, GO, HEX, RULES, SWAP_RULE
from mcps_agents.play.stones import GAMES, to_vertex
from mcps_agents.play.transcript import Transcript
from mcps_envs.games.stones import StoneEnv


def has_sgf(env: Env) -> bool:
    return isinstance(game := env.unwrapped, StoneEnv) and game.name in GAMES


def to_sgf(transcript: Transcript, winner: int | None, ending: str, reason: str | None) -> bytes:
    """`winner` is a side, or None for a draw. `ending` and `reason` are as in a log.

    The ending may also be "unfinished".
    """
    env = transcript.position(transcript.make_env(), len(transcript.actions)).env.unwrapped
    if not has_sgf(env):
        raise ValueError(f"SGF is for {', '.join(GAMES)}, not {env}.")
    margin = f"{abs(env.score()):g}" if env.name == "go" else ""
    how = {"forfeit": "F", "resignation": "R"}.get(ending, margin)
    result = "0" if winner is None else f"{'BW'[winner]}+{how}"
    properties = {
        "FF": 4,
        "CA": "UTF-8",
        "AP": APPLICATION,
        "GM": HEX if env.name == "hex" else GO,
        "SZ": env.board_size,
        "RU": SWAP_RULE if env.settings.get("swap") else RULES.get(env.name),
        "KM": env.settings.get("komi"),
        "PB": transcript.names[0],
        "PW": transcript.names[1],
        "RE": None if ending == "unfinished" else result,
        "GC": reason,
    }
    root = b"".join(
        b"%b[%b]" % (name.encode(), sgf_grammar.escape_text(str(value).encode(errors="replace")))
        for name, value in properties.items()
        if value is not None
    )
    moves = "".join(f";{'BW'[n % 2]}[{_point(env, a)}]" for n, a in enumerate(transcript.actions))
    return b"(;%b\n%b)\n" % (root, moves.encode())


def _point(env: StoneEnv, action: int) -> str:
    if env.name == "hex":
        return to_vertex(env, action)
    row_and_column = env.action_cell(action) or ()  # a pass is an empty value
    return "".join(chr(ord("a") + line) for line in reversed(row_and_column))
