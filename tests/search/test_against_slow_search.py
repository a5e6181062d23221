"""Fed the same playouts, the slow search approves every move and ends with the same counts."""

import numpy as np
import pytest

import mcps_envs
from mcps_agents.search.plain_mcps import PlainMCPS
from mcps_agents.search.reading import estimates
from mcps_agents.search.storage.statistics import unpack
from mcps_envs.native.compiler import entry, uncompiled
from tests.search.planning import begin, planned, whole_budget
from tests.search.slow_search import SlowSearch, Turn, direct, holding, mean
from tests.search.toys import Maze

pytestmark = pytest.mark.kernels
unpack_row = entry(uncompiled(unpack))


def assert_same_tree(planner, slow, node=0, twin=None):
    """Compare a compiled node and all below it. Return how many references there were."""
    tree, twin = planner.tree, twin or slow.root
    record, references = tree.nodes[node], 0
    assert record["visits"] == len(twin.playouts)
    visits, totals = (tree.by_action(t, node) for t in (tree.direct.visits, tree.direct.totals))
    own = [direct(twin, action, record["player"]) for action in range(len(visits))]
    assert visits.tolist() == [*map(len, own)] and np.allclose(totals, [*map(sum, own)])

    if slow.rule != "uct" and (node == 0 or len(twin.playouts) >= slow.rho):
        counted = [*twin.playouts, *(twin.permuted if slow.rule == "mcps" else [])]
        row, references = record["reference"], 1
        unpack_row(tree.shared, int(row))
        for column, count in enumerate(tree.shared.visits[row]):
            code = divmod(column, planner.frame.columns)
            rewards = holding(counted, code)
            assert count == len(rewards)
            assert abs(tree.shared.totals[row, column] - sum(rewards)) < 1e-9

    for (action, player, outcome), twin_child in twin.children.items():
        child = tree.by_action(tree.children, node)[action]
        while child and tuple(tree.nodes[child][["player", "outcome"]]) != (player, outcome):
            child = tree.nodes[child]["sibling"]
        assert child
        references += assert_same_tree(planner, slow, child, twin_child)
    return references


GAMES = {
    "wins and losses": {},
    "draws": {"rewards": (-1, 0, 1), "actions": 40},
    "sums that outgrow 16 bits": {"rewards": (-700, 900)},
    "shared and repeated codes": {"codes": 3},
    "many codes": {"codes": 300, "actions": 20},
    "three players, real rewards on the way": {"players": 3, "rewards": None, "codes": 18},
    "one player, chance": {"players": 1, "dice": 3, "rewards": None},
    "chance decides who moves": {"dice": 2, "length": 4},
}
ALGORITHMS = [
    ("mcps", {}),
    ("mcps", {"rho": 5, "window": 77}),
    ("mcps", {"rho": 1, "window": 32, "exploration": 0.3}),
    ("grave", {"rho": 8, "bias": 0.01}),
    ("grave", {"rho": 1, "exploration": 0.2}),
    ("uct", {"exploration": 0.7}),
]


@pytest.mark.parametrize(("rule", "options"), ALGORITHMS, ids=str)
@pytest.mark.parametrize("game", GAMES)
def test_python_games(game, rule, options):
    maze, slow = Maze(game, **GAMES[game]), SlowSearch(rule, **options)
    planner = planned(rule, maze, 300, **options)
    own, amaf, permutation = estimates(planner.trees, planner.frame)
    for turns, returns in maze.log[:300]:
        slow.learn(turns, returns)
    references = assert_same_tree(planner, slow)
    assert references > 1 or rule == "uct"

    for action, code in maze.log[0][0][0].codes.items():
        for estimate, rewards in [
            (own, direct(slow.root, action, code[0])),
            (amaf, holding(slow.root.playouts, code) if rule != "uct" else []),
            (permutation, holding(slow.window, code) if rule == "mcps" else []),
        ]:
            assert estimate.count[action] == len(rewards)
            expected = mean(rewards) if rewards else np.nan
            assert estimate.mean[action] == pytest.approx(expected, nan_ok=True)


def turn_of(env, action):
    player = env.possible_agents.index(env.agent_selection)
    legal = np.flatnonzero(env.last()[0]["action_mask"]).tolist()
    size = env.num_move_codes // 2
    return Turn(player, 0, {a: (player, env.move_code(a) % size) for a in legal}, action)


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("hex", {"board_size": 5}),
        ("go", {"board_size": 4, "komi": 2, "ko": "simple"}),
        ("wargame", {"board_size": 7}),
    ],
)
def test_compiled_games(game, options):
    env, slow = mcps_envs.make(game, **options), SlowSearch("mcps", window=150)
    env.reset()
    [planner] = begin("mcps", env, 500, window=150).planners
    path, root_moves = planner.workers[0].search.path, np.flatnonzero(planner.game.root_legal)
    for playout in range(1, 501):
        planner.search(whole_budget(planner)._replace(playouts=1))
        env.reset()
        turns = []
        for action in path.actions[: path.depth].tolist():
            turns.append(turn_of(env, action))
            env.step(action)
        if not any(env.terminations.values()):
            turns.append(turn_of(env, None))
        turns[0] = turns[0]._replace(codes={a: turns[0].codes[a] for a in root_moves})
        tree = planner.tree
        columns = np.unpackbits(tree.playout_codes[playout].view(np.uint8), bitorder="little")
        later = {divmod(int(c), planner.frame.columns) for c in np.flatnonzero(columns)}
        slow.learn(turns, tree.results[tree.playout_results[playout]].tolist(), later)
    assert assert_same_tree(planner, slow) > 3


@pytest.mark.parametrize("seed", range(3))
def test_the_plain_search_finds_a_winning_opening_by_itself(seed):
    env = mcps_envs.make("hex", board_size=3)
    env.reset()
    action = PlainMCPS(seed=seed).search(env, 300)
    assert env.action_to_text(action) in ("c1", "a2", "b2", "c2", "a3") and not env.moves
