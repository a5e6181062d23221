"""Finding out by random play whether a Gymnasium env is shared by two opponents.

Such an env would otherwise be played as if one player made all the moves. Names count only beside
other evidence here, since an env for one may well have a side, a colour or two of something.
"""

import contextlib
import itertools
import numbers
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from mcps_adapters.errors import EnvError
from mcps_adapters.reading.actions import numbering
from mcps_adapters.reading.layers import name_of
from mcps_adapters.reading.moves import gymnasium_mask
from mcps_adapters.reading.shared import ONE_PLAYER, ask_who_moves, halves

_GAMES, _MOVES, _CPU_SECONDS = 24, 400, 0.15  # the most that each experiment plays
_FEWEST_MOVES, _FEWEST_ENDINGS = 8, 3  # of each side, that count as evidence
_NEARLY_ALL = 0.9
_DEPTH, _MOST_CELLS, _MOST_PARTS = 3, 1_500, 100  # of what is read from an env's attributes
_SIDES = re.compile(r"player|side|turn|mark|colou?r|white|black|mover|who|team|stone|symbol", re.I)
_PLAYERS = re.compile(r"(?<![a-z])p_?\d|player|fighter|opponent", re.I)
_TALLIES = re.compile(r"score|wins|health|lives|(?<![a-z])hp(?![a-z])", re.I)
_NOTHING_SHOWN: tuple[object, object] = None, None  # a copy has no last observation or info
_LABELS = (numbers.Real, np.bool_, str, Enum)


class _Step(NamedTuple):
    before: dict[str, Any]  # the env's labels and boards, by their paths
    after: dict[str, Any]
    reward: Any
    is_last: bool


Fresh = Callable[[int], gymnasium.Env]  # a copy of the env, with dice of this seed


def check_one_player(env: gymnasium.Env, fresh: Fresh) -> None:
    """Raise `EnvError` if copies of the env show two opponents. Only they are stepped."""
    if getattr(env.unwrapped, "one_player", False):
        return
    games: list[list[_Step]] = []
    with contextlib.suppress(Exception):  # the search reports the errors that it meets
        games.extend(_random_games(fresh))
    if found := _turns(games):
        raise EnvError(ask_who_moves(env, *found))
    evidence = None
    if (parts := halves(env.action_space)) and parts[0] == parts[1]:
        with contextlib.suppress(Exception):
            evidence = _opposed_parts(env, fresh, games)
    if evidence:
        raise EnvError(
            f"Two opponents seem to move at once in {name_of(env)}: {evidence}. As a Gymnasium env "
            "it would be played as if they were a team. Wrap it in mcps_adapters.MoveAtOnce(env, "
            "reward_to=0), or add who_moves=both,reward_to=0 to the game's name. reward_to is the "
            f"part of the action whose player gains what step() returns. {ONE_PLAYER}"
        )


def _random_games(fresh: Fresh) -> Iterator[list[_Step]]:
    rng, left, deadline = np.random.default_rng(0), _MOVES, time.process_time() + _CPU_SECONDS
    for seed in range(_GAMES):
        env, steps, shown = fresh(seed), list[_Step](), _NOTHING_SHOWN
        actions, state = numbering(env.action_space), _read(env)
        while left and not (steps and steps[-1].is_last):
            action = actions.action(rng.choice(actions.allowed(gymnasium_mask(env, *shown))))
            observation, reward, terminated, truncated, info = env.step(action)
            steps.append(_Step(state, state := _read(env), reward, terminated or truncated))
            shown, left = (observation, info), left - 1
            if _MOVES - left >= 2 * _FEWEST_MOVES and time.process_time() > deadline:
                left = 0
        yield steps
        if not left:
            return


def _read(env: gymnasium.Env) -> dict[str, Any]:
    return dict(_leaves(vars(env.unwrapped), "", _DEPTH))


def _leaves(parts: Mapping, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    """The labels and the small arrays, each under a path such as `board.turn` or `hands.0`."""
    for key, value in itertools.islice(parts.items(), _MOST_PARTS):
        name = f"{path}{key}"
        if isinstance(value, _LABELS):
            yield name, value
        elif (board := _as_board(value)) is not None:
            yield name, board
        elif depth and not isinstance(value, gymnasium.Space | type) and key != "spec":
            inner = dict(enumerate(value)) if isinstance(value, list | tuple) else value
            inner = inner if isinstance(inner, Mapping) else getattr(inner, "__dict__", {})
            yield from _leaves(inner, f"{name}.", depth - 1)


def _as_board(value: object) -> np.ndarray | None:
    if isinstance(value, list | tuple) and len(value) <= _MOST_CELLS:
        with contextlib.suppress(ValueError, TypeError):  # its rows differ in length
            value = np.array(value)
            if value.dtype.hasobject and all(
                x is None or isinstance(x, _LABELS) for x in value.flat
            ):
                value = value.astype(str)
    if isinstance(value, np.ndarray) and 0 < value.size <= _MOST_CELLS:
        return None if value.dtype.hasobject else value.copy()
    return None


# Taking turns


def _turns(games: list[list[_Step]]) -> tuple[str, str | None, list[object]] | None:
    """The evidence, the label that shows the mover if there is one, and its two values."""
    steps = [step for game in games for step in game]
    start = steps[0].before if steps else {}
    labels = [path for path, value in start.items() if isinstance(value, _LABELS)]
    for path in start.keys() - labels:
        moves = [[step for step in game if _has_changed(step, path)] for game in games]
        if _is_marked_in_turn(moves, path):
            played = [step for game in moves for step in game]
            label = next((each for each in labels if _alternates(played, each)), None)
            sides = [] if label is None else _values(played, label)
            return f"the moves in its {path} belong to two sides in turn", label, sides
    for label in (each for each in labels if _alternates(steps, each)):
        sides = _values(steps, label)
        evidence = f"its {label} alternates between {sides[0]!r} and {sides[1]!r}"
        if _decides_the_winner(steps, label):
            return f"{evidence}, and tells the sign of the last reward", label, sides
        if _SIDES.search(label.rpartition(".")[2]):
            return evidence, label, sides
    return None


def _values(steps: list[_Step], label: str) -> list[Any]:
    found = (step.before.get(label) for step in steps)
    values = (each if isinstance(each, _LABELS) else None for each in found)
    return [*dict.fromkeys(v.item() if isinstance(v, np.generic) else v for v in values)]


def _alternates(steps: list[_Step], label: str) -> bool:
    inner = [step for step in steps if not step.is_last]
    if len(inner) < 2 * _FEWEST_MOVES or len(_values(steps, label)) != 2:
        return False
    return (
        np.mean([step.before.get(label) != step.after.get(label) for step in inner]) >= _NEARLY_ALL
    )


def _decides_the_winner(steps: list[_Step], label: str) -> bool:
    last = (step for step in steps if step.is_last and isinstance(step.reward, numbers.Real))
    endings = Counter((step.before.get(label), step.reward > 0) for step in last if step.reward)
    is_told = len(endings) == 2 and all(len(set(each)) == 2 for each in zip(*endings, strict=True))
    return is_told and min(endings.values()) >= _FEWEST_ENDINGS


def _has_changed(step: _Step, path: str) -> bool:
    before, after = step.before.get(path), step.after.get(path)
    if not (isinstance(before, np.ndarray) and isinstance(after, np.ndarray)):
        return False
    return before.shape == after.shape and not np.array_equal(before, after)


def _is_marked_in_turn(games: list[list[_Step]], path: str) -> bool:
    """Whether the even and the odd moves each put pieces of their own on a board, or it flips."""
    marks, moves, flips = (Counter[Any](), Counter[Any]()), [0, 0], 0
    for turn, step in (each for game in games for each in enumerate(game)):
        before, after = step.before[path], step.after[path]
        moves[turn % 2] += 1
        marks[turn % 2].update(_marks(before, after))
        if after.dtype.kind in "if" and (pieces := np.count_nonzero(before)) >= 2:
            flips += bool(np.sum((after == -before) & (before != 0)) > max(pieces / 2, 1))
    if min(moves) < _FEWEST_MOVES:
        return False
    own = [
        {mark for mark, count in marks[side].items() if count >= _NEARLY_ALL * moves[side]}
        - marks[1 - side].keys()
        for side in (0, 1)
    ]
    boards = [step.after[path] for game in games for step in game]
    return flips >= sum(moves) / 2 or any(
        min(_count(board, one), _count(board, other)) >= 2
        for one, other in itertools.product(*own)
        for board in boards
    )


def _marks(before: np.ndarray, after: np.ndarray) -> set[tuple[object, ...]]:
    """What a move has written: each value, alone and with its plane if there are two planes."""
    changed = before != after
    values = after[changed].tolist()
    marks: set[tuple[object, ...]] = {(value,) for value in values}
    for axis, planes in enumerate(changed.nonzero() if after.ndim > 1 else ()):
        if after.shape[axis] == 2:
            marks.update(zip(values, itertools.repeat(axis), planes.tolist()))
    return marks


def _count(board: np.ndarray, mark: tuple[Any, ...]) -> int:
    value, *plane = mark
    return int(np.count_nonzero((board.take(plane[1], plane[0]) if plane else board) == value))


# Moving at once


def _opposed_parts(env: gymnasium.Env, fresh: Fresh, games: list[list[_Step]]) -> str | None:
    """The evidence that the two like parts of an action belong to opponents, if there is any."""
    rewards = [step.reward for game in games for step in game]
    if any(isinstance(reward, Mapping) or np.size(reward) == 2 for reward in rewards):
        pairs = np.array([[*r.values()] if isinstance(r, Mapping) else r for r in rewards], float)
        paid = pairs[pairs.any(1)]
        is_zero_sum = len(paid) and np.allclose(paid.sum(1), 0)
        return "what one part gains, the other loses" if is_zero_sum else None
    returns = np.array([*_exchanged_returns(env, fresh)]).reshape(-1, 2)
    if len(paid := returns[returns.any(1)]) >= _FEWEST_MOVES:
        if np.allclose(paid[:, 0], -paid[:, 1]):
            return "exchanging the two parts of each action negates the rewards"
        if np.allclose(paid[:, 0], paid[:, 1]) and np.ptp(paid):  # as in a team
            return None
    has_tallies = any(_TALLIES.search(path) for path in _split_pairs(_read(env)) if "[" in path)
    for one, other in itertools.product(*_steered(env, fresh)):
        if (has_tallies or _PLAYERS.search(one)) and re.sub(r"\d", "", one) == re.sub(
            r"\d", "", other
        ):
            return f"one part of an action steers its {one}, and the other its {other}"
    return None


def _split_pairs(leaves: dict[str, Any]) -> dict[str, Any]:
    """An array of two rows may have one for each player."""
    found: dict[str, Any] = {}
    for path, value in leaves.items():
        is_pair = np.shape(value)[:1] == (2,)
        found |= {f"{path}[{row}]": value[row] for row in (0, 1)} if is_pair else {path: value}
    return found


def _play(env: gymnasium.Env, pairs: np.ndarray) -> float:
    """The return of these moves, each of which has the index of each part."""
    actions, total = numbering(env.action_space), 0.0
    size, shown = round(actions.size**0.5), _NOTHING_SHOWN
    for one, other in pairs.tolist():
        if (index := one * size + other) not in actions.allowed(gymnasium_mask(env, *shown)):
            break
        observation, reward, terminated, truncated, info = env.step(actions.action(index))
        total, shown = total + float(reward), (observation, info)
        if terminated or truncated:
            break
    return total


def _scripts(env: gymnasium.Env, moves: int) -> Iterator[np.ndarray]:
    rng, deadline = np.random.default_rng(0), time.process_time() + _CPU_SECONDS
    size = round(numbering(env.action_space).size ** 0.5)
    for game in range(_GAMES):
        if game < 2 or time.process_time() < deadline:
            yield rng.integers(size, size=(moves, 2))


def _exchanged_returns(env: gymnasium.Env, fresh: Fresh) -> Iterator[tuple[float, float]]:
    for seed, script in enumerate(_scripts(env, 2 * _FEWEST_MOVES)):
        yield _play(fresh(seed), script), _play(fresh(seed), script[:, ::-1])


def _steered(env: gymnasium.Env, fresh: Fresh) -> tuple[list[str], list[str]]:
    """For each part, the paths that it alone decides in the first few moves."""
    changed = set[str](), set[str]()
    for script, other in itertools.pairwise(itertools.islice(_scripts(env, 2), _FEWEST_MOVES)):
        ends = []
        for part in None, 0, 1:
            _play(copy := fresh(0), np.where(np.arange(2) == part, other, script))
            ends.append(_split_pairs(_read(copy)))
        for paths, end in zip(changed, ends[1:], strict=True):
            paths.update(
                path for path in end if not np.array_equal(end[path], ends[0].get(path, ()))
            )
    return sorted(changed[0] - changed[1]), sorted(changed[1] - changed[0])
