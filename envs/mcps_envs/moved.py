"""A pickle names each class by its module, so the modules of every release must still be found."""

import functools
import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Where a release had classes that users may have stored -> the modules that have them now
MOVED = {
    "mcps_adapters.hidden": ["mcps_adapters.hidden.secrets"],
    "mcps_adapters.reading": ["mcps_adapters.reading.moves"],
    "mcps_adapters.replaying": ["mcps_adapters.copying.replaying"],
    "mcps_agents.agents": ["mcps_agents.agents.search_agent", "mcps_agents.agents.random"],
    "mcps_agents.alphabeta": ["mcps_agents.agents.alphabeta"],
    "mcps_agents.arena.kept": ["mcps_agents.arena.store"],
    "mcps_agents.arena.transcript": ["mcps_agents.play.transcript"],
    "mcps_agents.levels": ["mcps_agents.agents.levels"],
    "mcps_agents.openspiel_bots": ["mcps_agents.players.bots"],
    "mcps_agents.players": ["mcps_agents.players.named"],
    "mcps_agents.policy": ["mcps_agents.agents.policy"],
    "mcps_agents.rating": [],
    "mcps_agents.rating.result": ["mcps_agents.arena.rating.result"],
    "mcps_agents.reviewing": [],
    "mcps_agents.reviewing.judge": ["mcps_agents.arena.review.judge"],
    "mcps_agents.reviewing.result": ["mcps_agents.arena.review.result"],
    "mcps_agents.rl.policies": ["mcps_agents.players.policies", "mcps_agents.players.agent_policy"],
    "mcps_agents.rl.teacher": ["mcps_agents.learning.self_play.run"],
    "mcps_agents.strong": ["mcps_agents.agents.strong"],
    "mcps_agents.variants": ["mcps_agents.agents.presets"],
}


def find_class(old_module: str, name: str) -> type:
    """A package that took the place of a module uses this as its `__getattr__`."""
    if name.lstrip("_")[:1].isupper():  # not a submodule, which an import asks for in this way
        for module in map(importlib.import_module, MOVED[old_module]):
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {old_module!r} has no attribute {name!r}")


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = functools.partial(find_class, module.__name__)


sys.meta_path.append(_Finder())
