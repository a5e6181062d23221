"""Cards and simultaneous moves: python benchmarks/hidden.py [PART ...]

It needs the `dev` extra, and mpe2 for the part `tag`.
"""

import argparse
import dataclasses
import functools
import time

import gymnasium
import numpy as np
import pyspiel
import rlcard.models
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms.exploitability import exploitability
from pettingzoo import ParallelEnv
from scipy.optimize import linprog

from mcps_adapters import Simulator
from mcps_adapters.twins import leduc
from mcps_agents import make_agent, play_match
from mcps_agents.arena.statistics import mean_interval
from mcps_envs import GAME_OVER
from mcps_envs.native.compiler import kernel

SMALL_HANABI = "hanabi_v5:colors=2,hand_size=2,max_information_tokens=3,max_life_tokens=1"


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


def poker():
    match("leduc_holdem_v4", "strong", "random", 2_000)
    for name in "leduc-holdem-rule-v1", "leduc-holdem-rule-v2":
        match("leduc_holdem_v4", "strong", RuleAgent(name), 2_000, f"Leduc against {name}")
    match("texas_holdem_v4", "strong:playouts=100", "random", 400)


def no_limit():
    match("texas_holdem_no_limit_v6", "strong:playouts=400", "random", 600)


def hanabi():
    match(SMALL_HANABI, "random", "random", 1_000)
    match(SMALL_HANABI, "strong:playouts=50", "strong:playouts=50", 40)


def tag():
    from mpe2.simple_tag.simple_tag import parallel_env

    game = functools.partial(parallel_env, num_adversaries=1, num_obstacles=0)
    match(game, "random", "random", 200, "simple_tag, random")
    match(game, "strong:playouts=50,horizon=12", "random", 20, "simple_tag, strong against random")


# OpenSpiel's Leduc has antes, lets the first player open each round, and no fold without a bet.


@kernel
def spiel_moves(state, mask):
    leduc.legal_moves(state, mask)
    mask[leduc.FOLD] = mask[leduc.CALL]


@kernel
def spiel_play(state, action, rng):
    table = state.cards[leduc.TABLE]
    leduc.play(state, action, rng)
    if state.player != GAME_OVER and state.cards[leduc.TABLE] != table:
        state.player = 0


SPIEL_RULES = dataclasses.replace(leduc.RULES, legal_moves=spiel_moves, play=spiel_play)


def our_leduc_policy(agent, state):
    position, mover = leduc.start(None)._replace(rules=SPIEL_RULES), state.current_player()
    ours, moves = position.state, state.round2() if state.round() == 2 else state.round1()
    ours.player, ours.cards, ours.chips = mover, leduc.NO_CARD, [100 - m for m in state.money()]
    ours.cards[mover] = state.private_card(mover) // 2
    ours.cards[leduc.TABLE] = state.public_card() // 2 if state.round() == 2 else leduc.NO_CARD
    ours.raises, ours.settled = moves.count(2), min(len(moves), 1)
    actions = [leduc.FOLD, leduc.CALL if 0 in state.legal_actions() else leduc.CHECK, leduc.RAISE]
    position.mask[[actions[action] for action in state.legal_actions()]] = 1
    return [(actions.index(agent.act(position)), 1.0)]


def ismcts(simulations, seed, final):
    rollouts = pyspiel.RandomRolloutEvaluator(1, seed)
    return functools.partial(
        pyspiel.ISMCTSBot,
        seed,
        rollouts,
        max_simulations=simulations,
        final_policy_type=getattr(pyspiel.ISMCTSFinalPolicyType, final),
    )


def chips_won(game, players):
    """The first's exact mean over deals and seats, with one search in each information set."""
    known, seconds, searches = {}, [0.0, 0.0], [0, 0]

    def value(state, seat):
        if state.is_terminal():
            return state.returns()[seat]
        if state.is_chance_node():
            odds = state.chance_outcomes()
        else:
            side = int(state.current_player() != seat)
            if (key := (side, state.information_state_string())) not in known:
                began, known[key] = time.thread_time(), players[side](state)
                seconds[side] += time.thread_time() - began
                searches[side] += 1
            odds = known[key]
        return sum(p * value(state.child(action), seat) for action, p in odds if p)

    mean = sum(value(game.new_initial_state(), seat) for seat in (0, 1)) / 2
    return mean, *np.divide(seconds, searches)


def versus_ismcts(rounds=12, simulations=1_000):
    game = pyspiel.load_game("leduc_poker")

    def series(text, uct_c, final, **budget):
        results = []
        for seed in range(rounds):
            ours = functools.partial(our_leduc_policy, make_agent(text, seed=seed, **budget))
            theirs = ismcts(simulations, seed, final)(uct_c=uct_c).get_policy
            ours(functools.reduce(pyspiel.State.child, (0, 1), game.new_initial_state()))
            results.append(chips_won(game, (ours, theirs)))
        chips, mine, theirs = np.array(results).T
        times = f"{1000 * mine.mean():.1f} ms against {1000 * theirs.mean():.1f}"
        show(f"{text} {budget}, ISMCTSBot C={uct_c} {final}, {times}", *mean_interval(chips))
        return theirs.mean()

    for final in "MAX_VISIT_COUNT", "NORMALIZED_VISIT_COUNT":
        for uct_c in 4.0, 13.0:
            seconds = series("strong", uct_c, final, playouts=simulations)
            series("strong", uct_c, final, seconds=round(0.7 * float(seconds), 4), clock="cpu")


def shared_statistics(rounds=10):
    game, sets = pyspiel.load_game("leduc_poker"), "information_sets=true"
    rivals = f"uct:{sets}", f"mcps:{sets}", f"mcps:{sets},exploration=0.4"
    for rival in (*rivals, "strong:information_sets=false"):
        chips = []
        for seed in range(rounds):
            agents = make_agent("strong", seed=seed), make_agent(rival, seed=rounds + seed)
            chips.append(
                chips_won(game, [functools.partial(our_leduc_policy, a) for a in agents])[0]
            )
        show(f"Leduc, strong against {rival}", *mean_interval(chips))


class Kuhn(Simulator):
    num_players = num_actions = 2
    hides_information = True

    def __init__(self, state):
        self._game, self._history, self._mover = (
            state.get_game(),
            state.history(),
            state.current_player(),
        )

    def restart(self, rng):
        history, self._state = self._history[:], self._game.new_initial_state()
        history[1 - self._mover] = (history[self._mover] + int(rng.integers(1, 3))) % 3
        for action in history:
            self.step(action)

    def legal_actions(self):
        return [0, 1]

    def step(self, action):
        self._state.apply_action(action)
        self.player = max(self._state.current_player(), GAME_OVER)
        return self._state.returns()

    def outcome(self):
        return int.from_bytes(self._state.information_state_string().encode())


def kuhn(searches=50):
    game, agent = pyspiel.load_game("kuhn_poker"), make_agent("strong", seed=0)
    players = {"strong": lambda state: [(agent.act(Kuhn(state)), 1.0)]}
    for final in "MAX_VISIT_COUNT", "NORMALIZED_VISIT_COUNT":
        players[f"ISMCTSBot {final}"] = ismcts(1_000, 0, final)(uct_c=4.0).get_policy
    for name, player in players.items():
        table = spiel_policy.TabularPolicy(game)
        for state, row in zip(table.states, table.action_probability_array, strict=True):
            row[:] = 0
            for action, share in (pair for _ in range(searches) for pair in player(state)):
                row[action] += share / searches
        print(f"Kuhn poker, {name}: exploitable by {exploitability(game, table):.3f}")
    print(f"Random: {exploitability(game, spiel_policy.TabularPolicy(game)):.3f}")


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
    every = (
        poker,
        no_limit,
        versus_ismcts,
        shared_statistics,
        kuhn,
        blackjack,
        hanabi,
        matrices,
        tag,
    )
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    for name in parser.parse_args().parts or parts:
        parts[name]()
