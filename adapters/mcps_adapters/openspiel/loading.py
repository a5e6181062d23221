"""Loading an OpenSpiel game that a user names."""

import functools
import subprocess
import sys
from typing import Any

from mcps_adapters.openspiel.states import check_playable
from mcps_envs import checks

_TRIAL_SECONDS = 20
# OpenSpiel checks few parameters. A bad one can crash it, hang it or take all memory.
_TRIAL = """
import contextlib, random, sys
import pyspiel
with contextlib.suppress(ImportError, OSError, ValueError):
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
random.seed(0)
game = pyspiel.load_game(sys.argv[1])
state, players = game.new_initial_state(), range(game.num_players())
while not (state.is_terminal() or state.is_mean_field_node()) and state.move_number() < 1000:
    if state.is_simultaneous_node():
        state.apply_actions([random.choice(state.legal_actions(p) or [0]) for p in players])
    else:
        state.apply_action(random.choice(state.legal_actions()))
state.returns()
"""


def import_pyspiel() -> Any:
    try:
        import pyspiel
    except ImportError as error:
        raise ValueError(
            'OpenSpiel is not installed: pip install "mcps-agents[openspiel]".'
        ) from error
    return pyspiel


def load_game(text: str, parameters: dict[str, Any]) -> Any:
    """`text` is a name, or OpenSpiel's own `name(key=value)`."""
    spiel, name = import_pyspiel(), text.partition("(")[0].strip()
    declared = {each.short_name: each for each in spiel.registered_games()}
    if name not in declared:
        raise checks.unknown("OpenSpiel game", name, declared)
    defaults = declared[name].parameter_specification
    for key in parameters.keys() - defaults.keys():
        raise checks.unknown(f"{name} option", key, defaults)
    if parameters and text != name:
        raise ValueError(f"Give the options of {name} in brackets or after a colon, not both.")
    if parameters:
        written = (f"{key}={_typed(value, defaults[key])}" for key, value in parameters.items())
        text = f"{name}({','.join(written)})"
    is_python = name.startswith("python_")  # which no other process may know
    if text != name and not is_python and (fault := _fault_on_trial(text)):
        raise ValueError(f"OpenSpiel cannot play {text}: {fault}")
    try:
        game = spiel.load_game(text)
    except (spiel.SpielError, IndexError) as error:
        raise ValueError(f"OpenSpiel cannot load {text}: {error}") from None
    check_playable(game)
    return game


def _typed(value: object, default: object) -> Any:
    """OpenSpiel takes no 7 for 7.0."""
    return float(value) if type(value) is int and type(default) is float else value


@functools.lru_cache(maxsize=256)
def _fault_on_trial(text: str) -> str | None:
    """What goes wrong if another process plays a random game."""
    command = [sys.executable, "-P", "-c", _TRIAL, text]
    try:
        trial = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_TRIAL_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"a random game takes over {_TRIAL_SECONDS} s."
    if trial.returncode == 1 and "Traceback" in trial.stderr:
        lines = trial.stderr.rpartition("Traceback")[2].splitlines()[1:]
        return " ".join(line for line in lines if not line.startswith(" "))[:400]
    return "a random game crashes it." if trial.returncode else None
