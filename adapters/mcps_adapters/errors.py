"""The errors that say who is at fault."""


class EnvError(ValueError):
    """The env breaks its interface, whoever plays it. No player is to blame."""


class CopyError(ValueError):
    """The env cannot be copied faithfully."""
