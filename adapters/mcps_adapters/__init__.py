"""What lets the search simulate any PettingZoo or Gymnasium env. See docs/your-env.md."""

from mcps_adapters.reading import RememberMask, legal_actions
from mcps_adapters.simulator import Simulator
from mcps_adapters.snapshot import CopyError

__all__ = ["CopyError", "RememberMask", "Simulator", "legal_actions"]
