"""The arena's own figures: python benchmarks/arena.py workers | memory | intervals"""

import argparse
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil

from mcps_agents import play_match
from mcps_agents.arena.statistics import score_interval


def workers(seconds=28):
    """Time a CPU-bound match on one worker and on two, start-up included. Needs two idle cores."""
    match = "hex:board_size=9", "mcps:playouts=5000", "grave:playouts=5000"
    trial = play_match(*match, games=4, workers=0)
    games = 2 * round(2 * seconds / sum(player.seconds for player in trial.players))
    times, outcomes = [], []
    for count in (1, 2):
        start = time.perf_counter()
        outcomes.append(play_match(*match, games=games, workers=count).pairs)
        times.append(time.perf_counter() - start)
        print(f"{count} worker(s): {games} games in {times[-1]:.1f} s")
    print(f"Speed-up {times[0] / times[1]:.2f}x; same outcomes: {outcomes[0] == outcomes[1]}")


def memory(games=100_000):
    """Resident memory of this process and of its workers during a long logged match."""
    ours, samples, finished = psutil.Process(), [], threading.Event()

    def watch():
        while not finished.wait(1):
            largest = max((child.memory_info().rss for child in ours.children()), default=0)
            samples.append((ours.memory_info().rss / 1e6, largest / 1e6))

    threading.Thread(target=watch, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        result = play_match("hex:board_size=3", "random", "random", games=games, out=log)
        finished.set()
        print(f"{result.games:,} games in {len(samples)} s; log {log.stat().st_size / 1e6:.0f} MB")
    for share in (0.1, 0.5, 0.95):
        main, worker = samples[int(share * len(samples))]
        print(f"{share:4.0%} through: main {main:.1f} MB, largest worker {worker:.1f} MB")


def intervals(matches=10_000):
    """How often the 95% interval holds the true score, in simulated matches."""
    rng, lengths = np.random.default_rng(0), (10, 50, 400)
    print("Score, draws, seat advantage:", *(f"{2 * pairs} games" for pairs in lengths), sep="\t")
    for score, draws, seat in [(0.5, 0, 0), (0.6, 0, 0.3), (0.55, 0.6, 0.1), (0.97, 0, 0)]:
        each_seat = (
            [1 - s - draws / 2, draws, s - draws / 2] for s in (score + seat, score - seat)
        )
        chances, coverage = np.convolve(*each_seat), []
        for pairs in lengths:
            played = rng.multinomial(pairs, chances, matches)
            outcomes, repeats = np.unique(played, axis=0, return_counts=True)
            covered = [low <= score <= high for low, high in map(score_interval, outcomes)]
            coverage.append(f"{np.average(covered, weights=repeats):.1%}")
        print(f"{score:.0%}, {draws:.0%}, {seat:.0%}:", *coverage, sep="\t")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (workers, memory, intervals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    measures[parser.parse_args().measure]()
