"""All that a search can do beyond the paper. Each file is one extension, with its options."""

from mcps_agents.search.extensions import (
    evaluator,
    expansion,
    first_play,
    information_sets,
    mast,
    minimax,
    playouts,
    priors,
    regret_matching,
    reuse,
    solver,
    threads,
    transpositions,
    virtual_loss,
)


class EveryAgentsOptions(
    regret_matching.Options,
    expansion.Options,
    first_play.Options,
    playouts.Options,
    mast.Options,
    priors.Options,
    virtual_loss.Options,
    evaluator.Options,
    solver.Options,
    transpositions.Options,
    minimax.Options,
    reuse.Options,
    threads.Options,
    information_sets.Options,
):
    """Each line gives an extension to every search agent. A later one wraps those before it."""
