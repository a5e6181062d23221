"""Cards and simultaneous moves: python benchmarks/hidden.py [PART ...]

It needs the `dev` extra, and mpe2 for the part `tag`.
"""

import argparse
import functools

import gymnasium
import numpy as np
import rlcard.models
from pettingzoo import ParallelEnv
from scipy.optimize import linprog

from mcps_agents import make_agent, play_match
from mcps_agents.arena.statistics import mean_interval


def show(title, mean, interval):
    print(f"{title}: {mean:+.3f} ({interval[0]:+.3f} to {interval[1]:+.3f})", flush=True)


def match(game, first, second, games, title=None):
    result = play_match(game, first, second, games=games, workers=0, progress=False)
    player = result.players[0]
    assert not any(each.forfeits for each in result.players), result
    title = title or f"{game}, {first} against {second}"
    show(f"{title}, {games:,} games", player.mean_return, player.return_interval)


class RuleAgent:
    """One of RLCard's."""

    def __init__(self, name):
        self._agent = rlcard.models.load(name).agents[0]

    def act(self, env):
        inner = env.unwrapped.env
        move = self._agent.step(inner.get_state(inner.get_player_id()))
        legal = inner.game.get_legal_actions()  # it names illegal moves, which RLCard mends so
        return inner.actions.index(
            move if move in legal else "check" if "check" in legal else "fold"
        )


def leduc():
    match("leduc_holdem_v4", "strong", "random", 1_000)
    for name in "leduc-holdem-rule-v1", "leduc-holdem-rule-v2":
        match("leduc_holdem_v4", "strong", RuleAgent(name), 1_000, f"Leduc against {name}")


def limit():
    match("texas_holdem_v4", "strong:playouts=100", "random", 400)


def no_limit():
    match("texas_holdem_no_limit_v6", "strong:playouts=400", "random", 600)


def tag():
    from mpe2.simple_tag.simple_tag import parallel_env

    game = functools.partial(parallel_env, num_adversaries=1, num_obstacles=0)
    match(game, "random", "random", 200, "simple_tag, random")
    match(game, "strong:playouts=50,horizon=12", "random", 20, "simple_tag, strong against random")


@functools.cache
def blackjack_values(total, has_ace, shown):
    """The best policy's returns for sticking and hitting. `total` counts each ace as 1."""

    def score(total, has_ace):
        return total + 10 if has_ace and total <= 11 else total

    def after_a_card(function, total, has_ace):
        cards = [min(card, 10) for card in range(1, 14)]
        return np.mean([function(total + card, has_ace or card == 1) for card in cards])

    @functools.cache
    def dealer(sum_, ace):
        if score(sum_, ace) < 17:
            return after_a_card(dealer, sum_, ace)
        return np.sign(score(total, has_ace) - score(sum_, ace) * (sum_ <= 21))

    def player(sum_, ace):
        return -1 if sum_ > 21 else max(blackjack_values(sum_, ace, shown))

    return dealer(shown, shown == 1), after_a_card(player, total, has_ace)


def blackjack(hands=20_000):
    env, agent = gymnasium.make("Blackjack-v1", sab=False), make_agent("strong", seed=0)
    won, best, regrets = np.zeros((3, hands))
    for hand in range(hands):
        env.reset(seed=hand)
        over, cards = False, env.unwrapped.player
        while not over:
            values = blackjack_values(sum(cards), 1 in cards, env.unwrapped.dealer[0])
            best[hand] += max(values) * (len(cards) == 2)
            regrets[hand] += max(values) - values[action := agent.act(env)]
            _, won[hand], over, *_ = env.step(action)
    show("Blackjack, won a hand", *mean_interval(won))
    print(f"The best policy expects {best.mean():+.3f} from the same deals")
    print(
        "Its decisions cost {:.4f} a hand ({:.4f} to {:.4f})".format(
            regrets.mean(), *mean_interval(regrets)[1]
        )
    )


class Matrix(ParallelEnv):
    metadata = {"name": "matrix"}  # noqa: RUF012
    possible_agents = ("row", "column")

    def __init__(self, payoffs):
        self.payoffs, self.agents = payoffs, list(self.possible_agents)

    def observation_space(self, agent):
        return gymnasium.spaces.Discrete(1)

    def action_space(self, agent):
        return gymnasium.spaces.Discrete(self.payoffs.shape[agent == "column"])

    def step(self, actions):
        won, self.agents = self.payoffs[actions["row"], actions["column"]], []
        return {}, {"row": won, "column": -won}, {}, {}, {}


def shortfall(payoffs, mixture):
    """How much less than the game's value the row player can be held to."""
    rows, columns = payoffs.shape
    bounds, limits = [(0, 1)] * rows + [(None, None)], np.c_[-payoffs.T, np.ones(columns)]
    value = -linprog(
        [0] * rows + [-1], limits, np.zeros(columns), [[1] * rows + [0]], [1], bounds
    ).fun
    return value - (mixture[:rows] @ payoffs).min()


def matrices():
    rng, agent, gaps = np.random.default_rng(0), make_agent("strong:playouts=10000,seed=0"), []
    games = [rng.uniform(-1, 1, rng.integers(2, 9, 2)) for _ in range(20)]
    for payoffs in np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]), *games:
        for player, own in ("row", payoffs), ("column", -payoffs.T):
            gaps.append(shortfall(own, agent.search(Matrix(payoffs), player=player).policy))
    print(f"Rock-paper-scissors is exploitable by {max(gaps[:2]):.3f}")
    print(f"20 games of 2 to 8 moves: {np.mean(gaps[2:]):.3f}, and at worst {max(gaps[2:]):.3f}")


if __name__ == "__main__":
    every = (leduc, limit, no_limit, blackjack, matrices, tag)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    for name in parser.parse_args().parts or parts:
        parts[name]()
