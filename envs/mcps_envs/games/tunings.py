"""The options with which `strong` plays our games, and where their learned weights are."""

from pathlib import Path

_FOLDER = Path(__file__).with_name("weights")

# A stone is worth much the same whenever it is played, so shared statistics deserve much trust.
_STONES = {"trust": 300.0, "exploration": 0.0, "first_play_margin": 0.0}

# Where a network judges far better than playouts do, it sees every new node and has the last word.
_NETWORK = {"evaluate_after": 1, "policy_weight": 2.0, "log_weight": 0.08, "value_weight": 4.0}

# Each `value_temperature` is fitted by `benchmarks/judgement.py calibration`.

HEX = {
    **_STONES,
    **_NETWORK,
    "weights": _FOLDER / "hex.npz",
    "transpositions": True,
    "must_play_after": 8,
    "value_temperature": 0.6,
}
GO = {
    **_STONES,
    "weights": _FOLDER / "go.npz",
    "policy_weight": 0.6,
    "log_weight": 0.04,
    "value_weight": 2.0,
    "value_temperature": 0.5,
}
ATARI_GO = {**_STONES, **_NETWORK, "weights": _FOLDER / "atari_go.npz", "value_temperature": 0.35}
NOGO = {**_STONES, **_NETWORK, "weights": _FOLDER / "nogo.npz", "value_temperature": 0.6}
WARGAME = {
    **_NETWORK,
    "trust": 20.0,
    "playout_policy": "mast",
    "weights": _FOLDER / "wargame.npz",
    "value_temperature": 1.2,
}
