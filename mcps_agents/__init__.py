"""Monte Carlo Permutation Search and its relatives, for PettingZoo and Gymnasium envs."""

import lazy_loader

from mcps_agents.gymnasium_ids import register_envs

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # see __init__.pyi

register_envs()
