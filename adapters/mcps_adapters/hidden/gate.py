"""The one place that decides whether a search is honest.

Detectors find what an env holds that the mover cannot see. A route's offer passes if it redraws or
rewinds all of that.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator

from mcps_adapters.hidden import declared, measured
from mcps_adapters.hidden.secrets import Cover, Kind, Secret
from mcps_adapters.offers import Offer, Refusal, RouteOptions
from mcps_adapters.reading.layers import layers
from mcps_adapters.root import Root

Detector = Callable[[object], Iterable[Secret]]
"""It is given each layer of each env that would be copied, up to once a move. It changes none."""

DETECTORS: list[Detector] = [  # the surest first, as the first secret is the one that is named
    declared.in_stock_env,
    declared.in_open_spiel,
    declared.in_parallel_env,
    declared.by_redraw,
    measured.by_port,
    measured.in_compiled_game,
]


def admit(offer: Offer, options: RouteOptions) -> Root | Refusal:
    """Open the offer, unless a search on it would cheat."""
    if options.allow_peeking:
        return offer.open()
    for env in offer.copies if offer.redraws is not Kind.ALL else ():
        for layer, secret in _in_layers(env):
            is_rewound = secret.kind is Kind.MOVES and id(layer) in map(id, offer.rewinds)
            if not (is_rewound or secret.kind & offer.redraws):
                return _refusal(secret, options)
    root = offer.open()  # first, as an env whose copies fail has a plainer fault
    if offer.plays is not None and not isinstance(root, Refusal):
        for secret in measured.in_play(offer.plays, offer.cover):
            return _refusal(secret, options)
    return root


def has_secrets(env: object) -> bool:
    return any(_in_layers(env)) or any(measured.in_play(env, Cover()))


def prepare(env: object) -> None:
    """Make any experiment now that an agent would make in its first move."""
    with contextlib.suppress(Exception):  # the agent will meet it again, if there is one
        has_secrets(env)


def _in_layers(env: object) -> Iterator[tuple[object, Secret]]:
    """Each secret that a detector finds, with the layer of the env that holds it."""
    for detect, layer in itertools.product(DETECTORS, layers(env)):
        yield from ((layer, secret) for secret in detect(layer))


def _refusal(secret: Secret, options: RouteOptions) -> Refusal:
    agent = "Give a search agent" if options.redraws else "Use a search agent, if need be with"
    by_name = f"hidden={'+'.join(secret.names)!r} to have that redrawn, " * bool(secret.names)
    error = ValueError(
        f"{secret.holder} has hidden information: it holds {secret.what}, so a planner that copies "
        f"it would cheat. {secret.advice}{agent} {by_name}resample= with a function (env, rng) "
        "that redraws what the mover cannot see, or allow_peeking=True. Or let `mcps learn` "
        "learn it from what each player sees, and play those weights."
    )
    return Refusal(f"it would show the search {secret.what}", error)
