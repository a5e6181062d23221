"""What lets the search simulate any PettingZoo or Gymnasium env. See docs/your-env.md."""

from mcps_adapters.copying.replaying import Replayable
from mcps_adapters.errors import CopyError, EnvError
from mcps_adapters.python.simulator import Simulator
from mcps_adapters.reading.at_once import MoveAtOnce
from mcps_adapters.reading.moves import RememberMask, legal_actions
from mcps_adapters.reading.shared import TakeTurns
from mcps_adapters.twins.ports import register_twin

__all__ = [
    "CopyError",
    "EnvError",
    "MoveAtOnce",
    "RememberMask",
    "Replayable",
    "Simulator",
    "TakeTurns",
    "legal_actions",
    "register_twin",
]
