"""Batched self-play: its speed beside mctx, and how well its searches use a network.

pip install torch jax pgx mctx && python benchmarks/self_play.py [--before PYTHON] [--weights FILE]

Speeds are leaves a second on one thread, by the CPU clock. PYTHON is an interpreter that has an
earlier release, to time in turn. FILE holds the weights of the network in examples/alphazero.py.
"""

import argparse
import os
import runpy
import statistics
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np

import mcps_agents
import mcps_envs
from mcps_agents import make_agent, play_match, self_play

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
SIMULATIONS = 32


class Meter:
    """An evaluator that counts its leaves and its time. With no network it costs nothing."""

    leaves, seconds = 0, 0.0  # on the class, as self-play copies its agent

    def __init__(self, network=None):
        self.network = network

    def __call__(self, observations, masks):
        Meter.leaves += len(masks)
        if self.network is None:
            return masks, np.zeros(len(masks))
        began = time.process_time()
        answer = self.network.evaluate(observations, masks)
        Meter.seconds += time.process_time() - began
        return answer


def ours(rule, size, games, network=None, batch_size=None, **options):
    """Leaves a second, and the share of the time that went to the network."""
    env = mcps_envs.make("hex", board_size=size)
    agent = make_agent(
        rule, playouts=SIMULATIONS, evaluator=Meter(network), temperature=1, batch_size=batch_size
    )
    self_play(env, agent, games=2, **options)  # which compiles
    Meter.leaves, Meter.seconds, began = 0, 0.0, time.process_time()
    self_play(env, agent, games=games, seed=0, **options)
    seconds = time.process_time() - began
    return Meter.leaves / seconds, Meter.seconds / seconds


def one_game_at_a_time():
    return max(ours("puct", 7, 40, batch_size=size)[0] for size in (8, 32))


def mctx_rate(batch, moves=8):
    import jax
    import jax.numpy as jnp
    import mctx
    import pgx

    game = pgx.make("hex")

    def network(state):
        # It costs next to nothing, but keeps XLA from dropping the observation as unused.
        value = state.observation[:, 0, 0, 0] * 1e-6
        return jnp.where(state.legal_action_mask, 0.0, -1e9), value

    def recurrent(_, key, action, state):
        mover, state = state.current_player, jax.vmap(game.step)(state, action)
        (logits, value), alive = network(state), ~state.terminated
        reward = state.rewards[jnp.arange(batch), mover]
        output = {"prior_logits": logits, "value": value * alive, "discount": -1.0 * alive}
        return mctx.RecurrentFnOutput(reward=reward, **output), state

    @jax.jit
    def move(key, state):
        logits, value = network(state)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
        found = mctx.gumbel_muzero_policy(
            None, key, root, recurrent, SIMULATIONS, ~state.legal_action_mask
        )
        return jax.vmap(game.step)(state, found.action), found.action_weights

    keys = jax.random.split(jax.random.key(0), batch + moves)
    state = jax.block_until_ready(move(keys[0], jax.vmap(game.init)(keys[:batch])))[0]
    began = time.process_time()
    for key in keys[batch:]:
        state, _ = jax.block_until_ready(move(key, state))
    return batch * moves * (SIMULATIONS + 1) / (time.process_time() - began)


def speed(rounds, before):
    ratios = []
    for _ in range(rounds):
        command = [before or sys.executable, __file__, "--one-game-at-a-time"]
        old = float(subprocess.run(command, capture_output=True, check=True).stdout)
        new = ours("puct", 7, 2048, parallel_games=256)[0]
        peer = max(mctx_rate(batch) for batch in (16, 64, 256))
        gumbel = ours("gumbel", 11, 1024, parallel_games=256)[0]
        print(f"Hex 7: {new:,.0f} against {old:,.0f}. Hex 11: {gumbel:,.0f}, mctx {peer:,.0f}")
        ratios.append((new / old, gumbel / peer))
    print("Median ratios: {:.1f} and {:.1f}".format(*map(statistics.median, zip(*ratios))))  # noqa: B905


def agreement(positions=200, simulations=64):
    """Give mctx the same network and noise, on Hex 7 openings in which no game can end."""
    import jax
    import jax.numpy as jnp
    import mctx

    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 0.5, (49, 32)), rng.normal(0, 0.3, (32, 50))

    def network(boards, xp):  # a board has 1 for the mover's stones and -1 for the others
        outputs = xp.tanh(boards @ first) @ second
        return xp.where(boards == 0, outputs[:, :49], -1e9), xp.tanh(outputs[:, 49])

    def board_of(planes):
        return (planes[..., 0] - planes[..., 1]).reshape(-1, 49).astype(float)

    def evaluator(observations, masks):
        logits, values = network(board_of(observations), np)
        return np.exp(logits), values

    def recurrent(_, key, action, boards):
        boards, zeros = -boards.at[jnp.arange(positions), action].set(1), jnp.zeros(positions)
        logits, value = network(boards, jnp)
        output = {"prior_logits": logits, "value": value, "discount": zeros - 1}
        return mctx.RecurrentFnOutput(reward=zeros, **output), boards

    envs = [mcps_envs.make("hex", board_size=7) for _ in range(positions)]
    for env in envs:
        env.reset()
        for action in rng.permutation(49)[: rng.integers(5)]:
            env.step(action)
    agent = mcps_agents.GumbelAgent(playouts=simulations, evaluator=evaluator, seed=0)
    decisions = list(agent.searcher.decide_many(envs))
    results = [decision.result() for decision in decisions]
    boards = board_of(np.array([env.last()[0]["observation"] for env in envs]))
    logits, value = network(boards, np)
    scores = [each.planner.workers[0].parameters.halving.scores[:49] for each in decisions]
    noise = np.where(boards == 0, scores - np.array(jax.nn.log_softmax(logits)), 0)
    root = mctx.RootFnOutput(
        prior_logits=jnp.array(logits), value=jnp.array(value), embedding=jnp.array(boards)
    )
    with mock.patch("jax.random.gumbel", return_value=jnp.array(noise)):
        theirs = mctx.gumbel_muzero_policy(
            None, jax.random.key(0), root, recurrent, simulations, boards != 0
        )
    visits = (
        theirs.search_tree.summary().visit_counts == np.array([r.visits for r in results])
    ).all(1)
    actions = theirs.action == np.array([r.action for r in results])
    gap = abs(theirs.action_weights - np.array([r.policy for r in results])).max()
    print(
        f"Of {positions}, mctx has the same visits in {visits.sum()} and move in {actions.sum()}."
    )
    print(f"The improved policies differ by {gap:.1e} at most.")


def match_in_step(first, second, games):
    """The first's score on Hex 7, and its interval. A pair of games shares two random moves."""
    rng, wins = np.random.default_rng(2026), np.zeros(games // 2, int)
    envs = [mcps_envs.make("hex", board_size=7) for _ in range(200)]
    for start in range(0, len(wins), len(envs)):
        pairs = wins[start : start + len(envs)]
        openings = [rng.permutation(49)[:2] for _ in pairs]
        for seat in 0, 1:
            live, turn = envs[: len(pairs)], 0
            for env, opening in zip(live, openings, strict=True):
                env.reset()
                for action in opening:
                    env.step(action)
            while live:
                actions = (first if turn == seat else second).act_many(live)
                for env, action in zip(live, actions, strict=True):
                    env.step(action)
                live, turn = [env for env in live if not env.terminations["player_0"]], 1 - turn
            pairs += [env.rewards[f"player_{seat}"] > 0 for env in envs[: len(pairs)]]
    from mcps_agents.arena.statistics import score_interval

    return wins.mean() / 2, score_interval(np.bincount(2 * wins, minlength=5).tolist())


def with_a_network(weights, games):
    import torch

    def show(first, second, score, interval):
        print(
            f"{first} scores {score:.1%} ({interval[0]:.1%} to {interval[1]:.1%}) against {second}"
        )

    torch.set_num_threads(1)
    network = runpy.run_path(str(Path(__file__).parents[1] / "examples/alphazero.py"))["Network"]()
    network.load_state_dict(torch.load(weights))
    for considered, count in (4, 8 * games), (16, 2 * games):
        pair = f"gumbel:playouts=8,gumbel_scale=0,considered_moves={considered}", "puct:playouts=8"
        players = [make_agent(text, evaluator=network.evaluate) for text in pair]
        show(*pair, *match_in_step(*players, count))
    rate, share = ours("gumbel", 7, 512, network, parallel_games=256)
    print(f"With the network: {rate:,.0f} leaves a second, and {share:.0%} of the time in it")
    pair = "puct:playouts=64,batch_size=8", "puct:playouts=64,batch_size=1"
    players = [make_agent(text, evaluator=network.evaluate) for text in pair]
    result = play_match("hex:board_size=7", *players, games=games, openings=2, workers=0)
    show(*pair, result.score, result.score_interval)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--games", type=int, default=400, help="in the shortest match")
    parser.add_argument("--before", metavar="PYTHON")
    parser.add_argument("--weights", metavar="FILE")
    parser.add_argument("--one-game-at-a-time", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one_game_at_a_time:
        print(one_game_at_a_time())
    elif arguments.weights:
        with_a_network(arguments.weights, arguments.games)
    else:
        agreement()
        speed(arguments.rounds, arguments.before)
