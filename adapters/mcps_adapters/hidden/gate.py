"""The one place that decides whether a search is honest.

Detectors find what an env holds that the mover cannot see. A route's offer passes if it redraws or
rewinds all of that.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator

from mcps_adapters.hidden import deals, declared
from mcps_adapters.hidden.secrets import Kind, Secret
from mcps_adapters.offers import Offer, Refusal, RouteOptions
from mcps_adapters.reading.layers import layers

Detector = Callable[[object], Iterable[Secret]]
"""It is given each layer of each env that would be copied, up to once a move. It changes none."""

DETECTORS: list[Detector] = [  # the surest first, as the first secret is the one that is named
    declared.in_stock_env,
    declared.in_open_spiel,
    declared.in_parallel_env,
    declared.by_redraw,
    declared.by_port,
    deals.in_deal,
    declared.by_metadata,
]


def refusal(offer: Offer, options: RouteOptions) -> Refusal | None:
    """Why a search on this offer would cheat, if it would."""
    if options.allow_peeking or offer.redraws is Kind.ALL:
        return None
    for env in offer.copies:
        for layer, secret in secrets_in(env):
            is_rewound = secret.kind is Kind.MOVES and id(layer) in map(id, offer.rewinds)
            if not (is_rewound or secret.kind & offer.redraws):
                return _refusal(secret, options)
    return None


def secrets_in(env: object) -> Iterator[tuple[object, Secret]]:
    """Each secret that a detector finds, with the layer of the env that holds it."""
    for detect, layer in itertools.product(DETECTORS, layers(env)):
        yield from ((layer, secret) for secret in detect(layer))


def _refusal(secret: Secret, options: RouteOptions) -> Refusal:
    agent = "Give a search agent" if options.redraws else "Use a search agent, if need be with"
    error = ValueError(
        f"{secret.holder} has hidden information: it holds {secret.what}, so a planner that copies "
        f"it would cheat. {secret.advice}{agent} resample=, a function that redraws what the mover "
        "cannot see, or allow_peeking=True."
    )
    return Refusal(f"it would show the search {secret.what}", error)
