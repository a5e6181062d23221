"""How fast `OpponentVectorEnv` steps, beside pgx and `gymnasium.make_vec`.

pip install pgx psutil
python benchmarks/vector.py --only pgx make_vec search

The learner plays at random. Only `step` is timed, so choosing its actions costs no one anything.
The clock is the process's CPU time, but for `threads`, which needs two idle cores.
"""

import argparse
import os
import statistics
import time

import gymnasium
import numpy as np
import psutil

from mcps_agents import OpponentVectorEnv
from mcps_envs import GAMES

# Our name for a game, pgx's, and batch sizes on both sides of its best
PEERS = [
    ("hex:board_size=11", "hex", (256, 1_024, 4_096, 16_384)),
    ("go:board_size=9", "go_9x9", (16, 64, 256, 1_024)),
]


def random_actions(masks, rng):
    return (rng.random(masks.shape, np.float32) + masks).argmax(axis=1)


class Stepper:
    """Times a Gymnasium vector env of Hex or Go, in which the two players take turns."""

    def __init__(self, envs, warm_up=100):
        self.envs, self.rng = envs, np.random.default_rng(0)
        self.info = envs.reset(seed=0)[1]
        self.was_over = np.zeros(envs.num_envs, bool)
        for _ in range(warm_up):  # until the games are at all stages
            self.step(time.process_time)

    def step(self, clock):
        """The seconds that a step took, and the learner's moves in it."""
        actions = random_actions(self.info["action_mask"], self.rng)
        start = clock()
        *_, terminated, truncated, self.info = self.envs.step(actions)
        seconds = clock() - start
        moves = np.count_nonzero(~self.was_over)  # an env that is being reset makes none
        self.was_over = terminated | truncated
        return seconds, moves

    def rate(self, seconds, clock=time.process_time):
        """The learner's moves a second. The opponent makes as many again."""
        spent = moves = 0
        while spent < seconds:
            took, made = self.step(clock)
            spent, moves = spent + took, moves + made
        return moves / spent


class PgxStepper(Stepper):
    """Each step is one move in each game, with its observation and mask, and pgx's own reset."""

    def __init__(self, name, batch, warm_up=200):
        import jax
        import pgx
        from pgx.experimental import auto_reset

        game, self.rng, self.jax = pgx.make(name), np.random.default_rng(0), jax
        self.keys = jax.random.split(jax.random.PRNGKey(0), batch)
        self.state = jax.jit(jax.vmap(game.init))(self.keys)
        self.advance = jax.jit(jax.vmap(auto_reset(game.step, game.init)), donate_argnums=0)
        for _ in range(warm_up):
            self.step(time.process_time)

    def step(self, clock):
        actions = random_actions(np.array(self.state.legal_action_mask), self.rng)
        actions = self.jax.block_until_ready(self.jax.numpy.asarray(actions, np.int32))
        start = clock()
        self.state = self.jax.block_until_ready(self.advance(self.state, actions, self.keys))
        return clock() - start, len(actions)


def ours(game, batch, opponent="random", **options):
    return Stepper(OpponentVectorEnv(game, batch, opponent=opponent, **options))


def in_turn(steppers, options, clock=time.process_time):
    """Each one's median rate, over rounds in which all take a turn."""
    rounds = [
        {name: stepper.rate(options.seconds, clock) for name, stepper in steppers.items()}
        for _ in range(options.rounds)
    ]
    return {name: statistics.median(rates[name] for rates in rounds) for name in steppers}


def against_pgx(options):
    print("Moves a second against random, by both players")
    for game, name, batches in PEERS:
        steppers = {("ours", batch): ours(game, batch) for batch in batches}
        steppers |= {("pgx", batch): PgxStepper(name, batch) for batch in batches}
        rates = in_turn(steppers, options)
        mine = [2 * rates["ours", batch] for batch in batches]
        theirs = [rates["pgx", batch] for batch in batches]
        for batch, one, other in zip(batches, mine, theirs, strict=True):
            print(f"  {game}, {batch:>6,} games: {one:>11,.0f}, pgx {other:>10,.0f}")
        ratio = max(mine) / max(theirs)
        print(f"  {game}, each at its best batch: {ratio:.1f} times pgx")
        print(f"  Only the learner's moves come with an observation: {ratio / 2:.1f} times pgx")


def against_make_vec(options):
    print("The learner's moves a second on Hex 7, in 256 games")
    for opponent in "random", "level3":
        plain = gymnasium.make_vec("mcps/Hex-v0", 256, "sync", board_size=7, opponent=opponent)
        steppers = {"ours": ours("hex:board_size=7", 256, opponent), "plain": Stepper(plain, 30)}
        mine, theirs = in_turn(steppers, options).values()
        print(f"  {opponent}: {mine:,.0f}, make_vec {theirs:,.0f}: {mine / theirs:.0f} times")


def search_share(options):
    print("Hex 7, in 1,024 games. All the time against a search of one playout counts as overhead.")
    names = "mcps:playouts=1", "level3", "level5"
    rates = in_turn({name: ours("hex:board_size=7", 1_024, name) for name in names}, options)
    for name in names[1:]:
        share = 1 - rates[name] / rates[names[0]]
        print(f"  {name}: {rates[name]:,.0f} learner's moves a second, {share:.1%} in search")


def policy_cost(options):
    print("The cost of a step against policy, over that against random, in 1,024 games")
    for game in GAMES:
        rates = in_turn({name: ours(game, 1_024, name) for name in ("random", "policy")}, options)
        print(f"  {game}: {rates['random'] / rates['policy']:.1f} times")


def two_threads(options):
    print("Two threads against one on Hex 7, by the wall clock")
    for opponent, batch in ("level3", 1_024), ("level5", 1_024), ("random", 65_536):
        steppers = {n: ours("hex:board_size=7", batch, opponent, threads=n) for n in (1, 2)}
        one, two = in_turn(steppers, options, time.perf_counter).values()
        print(f"  {opponent}, {batch:,} games: {one:,.0f} and {two:,.0f}: {two / one:.2f} times")


def memory(options):
    def resident():
        return psutil.Process().memory_info().rss

    print("Memory on Hex 7")
    ours("hex:board_size=7", 2, "level3")  # loads the machine code
    before, batch = resident(), 65_536
    stepper = Stepper(OpponentVectorEnv("hex:board_size=7", batch, opponent="level3"), warm_up=2)
    print(f"  {(resident() - before) / batch:,.0f} bytes a game, in {batch:,} against level3")
    stepper = ours("hex:board_size=7", 4_096, ["random"] * 19 + ["level1"])
    before = resident()
    for _ in range(10**8 // 4_096):
        stepper.step(time.process_time)
    print(f"  {resident() - before:+,} bytes after 10^8 steps")


PARTS = {
    "pgx": against_pgx,
    "make_vec": against_make_vec,
    "search": search_share,
    "policy": policy_cost,
    "threads": two_threads,
    "memory": memory,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="of steps, in each round")
    options = parser.parse_args()
    # Idle threads of XLA would spin, and count against pgx.
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
    os.environ["NPROC"] = "1"
    for name in options.only:
        PARTS[name](options)


if __name__ == "__main__":
    main()
