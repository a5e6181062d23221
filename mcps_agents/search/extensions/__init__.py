"""All that a search can do beyond the paper. Each file or folder is one extension."""

from mcps_agents.search.extension import Extension
from mcps_agents.search.extensions import (
    decided,
    expansion,
    exploration,
    first_play,
    information_sets,
    mast,
    minimax,
    pacing,
    playouts,
    priors,
    processes,
    regret_matching,
    reuse,
    solver,
    threads,
    transpositions,
    trust,
    virtual_loss,
)
from mcps_agents.search.extensions.evaluation import credit, lazy, leaves
from mcps_agents.search.extensions.evaluation import options as evaluation

# Each wraps the steps of those above it, and is made before them.
ORDER: tuple[type[Extension], ...] = (
    exploration.Exploration,
    trust.Trust,  # which scales the exploration term
    lazy.LazyEvaluation,
    credit.Credit,
    decided.Decided,
    regret_matching.RegretMatching,
    expansion.Expansion,
    first_play.FirstPlay,
    playouts.Playouts,
    mast.MAST,
    priors.Priors,
    virtual_loss.VirtualLoss,
    leaves.LeafEvaluation,
    solver.Solver,  # which takes proven moves away before any of the above selects
    transpositions.Transpositions,
    minimax.Minimax,
    reuse.Reuse,
    threads.Threads,
    processes.Processes,
    pacing.Pacing,  # which measures the game before the solver spends any time on it
    information_sets.InformationSets,  # which rules out those that need one tree of real lines
)


class EveryAgentsOptions(
    evaluation.Options,
    expansion.Options,
    first_play.Options,
    information_sets.Options,
    minimax.Options,
    playouts.Options,
    priors.Options,
    processes.Options,
    reuse.Options,
    solver.Options,
    threads.Options,
    transpositions.Options,
    virtual_loss.Options,
):
    """An agent adds those of its rule, and of any extension that suits that rule alone."""
