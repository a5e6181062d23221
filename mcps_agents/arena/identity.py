"""Whether a logged match is the one that is planned, as far as settings and fingerprints tell."""

from collections.abc import Hashable

from mcps_agents.arena.records import MatchSettings
from mcps_agents.play.naming import could_be

# `games` is not among them, as no game depends on how many follow.
_DECISIVE = (
    *("game", "budget", "players", "names", "seed", "openings", "sprt", "max_moves"),
    *("step", "run"),
)


def identity(match: MatchSettings) -> Hashable:
    """The same for two matches whose settings give the same games."""
    return tuple(repr(match.openings) if k == "openings" else getattr(match, k) for k in _DECISIVE)


def differences(logged: MatchSettings, planned: MatchSettings) -> list[str]:
    """In words, each way in which the plan departs from the log."""
    found = [
        f"{key} was {getattr(logged, key)!r:.400} and is now {getattr(planned, key)!r:.400}"
        for key in _DECISIVE
        if not _is_same(key, logged, planned)
    ]
    if logged.fingerprints and planned.fingerprints:
        old, new = logged.fingerprints, planned.fingerprints
        # A game that does not repeat has fewer digests.
        if any(was != now for was, now in zip(old.rules, new.rules, strict=False)):
            found.append("game was one with other rules")
        weights = zip(planned.names, old.weights, new.weights, strict=True)
        found += [
            f"the player {n!r:.400} had other weights" for n, was, now in weights if was != now
        ]
    return found


def _is_same(key: str, logged: MatchSettings, planned: MatchSettings) -> bool:
    if logged.fingerprints is None and key == "game":
        return could_be(logged.game, planned.game)
    if logged.fingerprints is None and key == "players":
        return all(map(could_be, logged.players, planned.players))
    return bool(getattr(logged, key) == getattr(planned, key))
