"""Games with secrets: python benchmarks/equilibria.py [PART ...] [--weights FOLDER]

It needs the `dev` extra, and for the part `adversary` also mpe2. A game is learned on
one core, unless the folder has its weights already.
"""

import argparse
import functools
import random
import time
from pathlib import Path

import numpy as np
import pyspiel
from hidden import show
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import ismcts, mcts

from mcps_adapters.information.recall import tree_of
from mcps_adapters.openspiel import worlds
from mcps_adapters.reading import turns
from mcps_agents import exploit, learn, make_agent, play_match
from mcps_agents.arena.statistics import mean_interval
from mcps_agents.play.games import make_game
from mcps_agents.search.equilibrium import cfr
from mcps_agents.search.equilibrium.sequence_form import listed

FOLDER = Path("weights")


def learned(game, name, minutes, model=None):
    FOLDER.mkdir(exist_ok=True)
    learn(game, out=FOLDER / f"{name}.npz", minutes=minutes, model=model, workers=0, games=0)
    return FOLDER / f"{name}.npz"


def mixtures(game, agent):
    table = spiel_policy.TabularPolicy(game)
    table.action_probability_array[:] = [agent.search(state).policy for state in table.states]
    return table.to_dict()


def tables():
    """OpenSpiel's best response judges all of these."""
    for name in "kuhn_poker", "leduc_poker":
        game, began = pyspiel.load_game(name), time.process_time()
        agent = make_agent("strong", weights=learned(f"openspiel:{name}", name, 2))
        seconds = time.process_time() - began
        gap = pyspiel.exploitability(game, mixtures(game, agent))
        print(f"{name}, learned in {seconds:.1f} CPU s: {gap:.2g}")
        for playouts in 1_000, 10_000, 100_000:
            agent = make_agent("strong", playouts=playouts)
            gap = pyspiel.exploitability(game, mixtures(game, agent))
            print(f"{name}, unlearned at {playouts:,} playouts: {gap:.2g}")
    for player in "strong", "strong:weights=false":
        print(f"leduc_holdem_v4, {player}: {exploit('leduc_holdem_v4', player).exploitability:.2g}")


def speed(target=0.02):
    """Neither side is charged for measuring its exploitability. Ours is, for listing the tree."""
    solver, theirs = pyspiel.CFRPlusSolver(game := pyspiel.load_game("leduc_poker")), 0.0
    while pyspiel.exploitability(game, solver.average_policy()) > target:
        began = time.process_time()
        solver.evaluate_and_update_policy()
        theirs += time.process_time() - began
    print(f"OpenSpiel's CFR+ reaches {target} in {theirs:.3f} CPU s")
    for name in "openspiel:leduc_poker", "leduc_holdem_v4":
        (env := make_game(name)).reset(seed=0)
        cfr.Solver(listed(tree_of(env))).iterate(1)  # which compiles
        began = time.process_time()
        ours = cfr.Solver(listed(tree_of(env)))
        listing, solving = time.process_time() - began, 0.0
        while np.subtract(*cfr.responses(ours.form, ours.average())).mean() > target:
            began = time.process_time()
            ours.iterate(1)
            solving += time.process_time() - began
        share = (listing + solving) / theirs
        print(f"{name}: {listing:.3f} s to list and {solving:.4f} s to solve, {share:.2f} of that")


def search():
    """What `strong` adds to a network, in games small enough for exact figures."""
    for name, text in ("leduc", "leduc_poker"), ("dice", "liars_dice(dice_sides=4)"):
        game, out = pyspiel.load_game(text), learned(f"openspiel:{text}", name, 2, "network")
        plain, searched = (
            mixtures(game, make_agent("strong", weights=out, playouts=playouts, seed=0))
            for playouts in (1, 300)
        )
        sides, start = [*map(pyspiel.TabularPolicy, (searched, plain))], game.new_initial_state()
        gain = np.mean(
            [pyspiel.expected_returns(start, sides[:: 1 - 2 * s], -1, True)[s] for s in (0, 1)]
        )
        gaps = [pyspiel.exploitability(game, each) for each in (plain, searched)]
        print("{}: exploitable by {:.3f}, and with search {:.3f}".format(text, *gaps), end="")
        print(f", which wins {gain:+.3f} a game against it")


def hanabi(games=100):
    env = make_game("hanabi_v5")
    for text in "strong:playouts=1", "strong":
        agents, scores = {agent: make_agent(text, seed=0) for agent in env.possible_agents}, []
        for seed in range(1_000, 1_000 + games):
            env.reset(seed=seed)
            scores.append(0.0)
            while not turns.is_over(env):
                env.step(agents[env.agent_selection].act(env))
                scores[-1] += env.rewards["player_0"]
        show(f"Hanabi, {text}, {games} games", *mean_interval(scores))


def versus(game, first, second, games, title):
    result = play_match(game, first, second, games=games, seed=1, workers=0, progress=False)
    assert not any(each.forfeits for each in result.players), result
    for player, name in zip(result.players, title, strict=True):
        show(f"{name}, {games:,} games", player.mean_return, player.return_interval)
    return result


def adversary():
    game = "mpe2.simple_adversary.simple_adversary:env"
    env, out = make_game(game), learned(game, "simple_adversary", 4)
    for texts in ("random", "random"), ("strong", "random"), ("random", "strong"):
        agents = [make_agent(t, seed=0, **{"weights": out} if t == "strong" else {}) for t in texts]
        returns = np.zeros((2, 100))
        for seed in range(returns.shape[1]):
            env.reset(seed=seed)
            while not turns.is_over(env):
                gains = turns.play(env, agents[env.agent_selection != "adversary_0"].act(env))
                returns[:, seed] += gains.get("adversary_0", 0), gains.get("agent_0", 0)
        for side, text, row in zip(("adversary", "good agents"), texts, returns, strict=True):
            show(f"simple_adversary {texts}: {text} as the {side}", *mean_interval(row))


class ISMCTS:
    """OpenSpiel's bot in Python. Its C++ one takes no redraw, and these games come with none."""

    def __init__(self, simulations=200):
        self._simulations = simulations

    def reseed(self, seed):
        self._rng = np.random.default_rng(seed)

    def act(self, env):
        state, player = env.game_state, env.possible_agents.index(env.agent_selection)
        draw = (_bids if state.is_simultaneous_node() else worlds.worlds_of)(state, player)
        dice = np.random.RandomState(self._rng.integers(2**32))
        rollouts = mcts.RandomRolloutEvaluator(1, dice)
        bot = ismcts.ISMCTSBot(
            draw(self._rng).get_game(), rollouts, 2.0, self._simulations, random_state=dice
        )
        bot.set_resampler(lambda *_: draw(self._rng))
        return int(bot.step(draw(self._rng)))


def _bids(state, player):
    """The same game in turns, in which the first player's pending bid is hidden."""
    in_turns = pyspiel.convert_to_turn_based(state.get_game()).new_initial_state()
    for action in state.history():
        in_turns.apply_action(action)
    bids = in_turns.legal_actions()
    return lambda rng: in_turns.child(rng.choice(bids)) if player else in_turns.clone()


def bots():
    for name, minutes, games in (
        ("liars_dice", 1, 600),
        ("phantom_ttt", 4, 200),
        ("goofspiel", 4, 60),
    ):
        player = f"policy:weights={learned(game := f'openspiel:{name}', name, minutes)}"
        versus(game, player, "openspiel:random", 600, (name, "its uniform bot"))
        result = versus(game, player, ISMCTS, games, (name, "ISMCTSBot"))
        print("ms a move:", *(f"{1e3 * each.seconds / each.moves:.2f}" for each in result.players))


def equal_time():
    """Goofspiel, with about 20 ms a move for both."""
    out = learned(game := "openspiel:goofspiel", "goofspiel", 4)
    player = f"strong:weights={out},seconds=0.02,clock=cpu"
    result = versus(game, player, functools.partial(ISMCTS, 50), 140, ("goofspiel", "ISMCTSBot"))
    print("ms a move:", *(f"{1e3 * each.seconds / each.moves:.2f}" for each in result.players))


def redraw():
    for name, text in ("default", "universal_poker"), ("hold'em", pyspiel.hunl_game_string("fcpa")):
        state, dice = pyspiel.load_game(text).new_initial_state(), random.Random(0)
        while not state.is_terminal():
            if state.is_chance_node():
                state.apply_action(dice.choice(state.legal_actions()))
            else:
                last, state = state, state.child(1)  # check or call, down to the last move
        draw, rng = worlds.worlds_of(last, last.current_player()), np.random.default_rng(0)
        began = time.process_time()
        for _ in range(2_000):
            draw(rng)
        print(f"universal_poker, {name}: {(time.process_time() - began) / 2:.3f} ms a redraw")


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (tables, speed, search, hanabi, adversary, bots, equal_time, redraw)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--weights", type=Path, default=FOLDER, metavar="FOLDER")
    arguments = parser.parse_args()
    FOLDER = arguments.weights
    for name in arguments.parts or parts:
        parts[name]()
