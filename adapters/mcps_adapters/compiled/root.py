"""The root of a compiled game or a twin."""

from collections.abc import Hashable, Mapping

from mcps_adapters.compiled.game import CompiledGame
from mcps_adapters.root import Action, Root, Traits
from mcps_adapters.settings import Settings
from mcps_envs.rules import Position


class CompiledRoot(Root):
    def __init__(self, route: str, position: Position, env: object | None = None) -> None:
        self.route, self.position, self.env, rules = route, position, env, position.rules
        self.traits = Traits(True, rules.chance, rules.resample_hidden is not None)

    @property
    def kind(self) -> Hashable:
        rules, coding, state, mask = self.position[:4]
        forbid, history, _ = self.position.referee
        return rules, coding, state.dtype, len(mask), forbid, history.nbytes

    @property
    def tuning(self) -> Mapping[str, object] | None:
        return self.position.rules.knowledge.tuning

    def new_game(self, settings: Settings) -> CompiledGame:
        return CompiledGame(self, settings)

    def env_line(self, line: list[tuple[int, int]]) -> list[Action]:
        actions = [index for _, index in line]
        if self.position.referee.history.size:  # whose rule only a search for proofs knows
            del actions[self.position.legal_length(actions) :]
        return [*actions]
