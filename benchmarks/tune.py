"""Tune `strong`'s options for a game and a time a move, after CLOP (Coulom, 2011).

Each pair of games is between two settings drawn near the best so far. A logistic regression on all
the results models strength as a parabola in the logarithm of each option. The gain that it prints
is fitted to the games that chose the peak, and so flatters it: confirm a peak in a fresh match.

    python benchmarks/tune.py go --seconds 0.1 --games 400 policy_weight=0.3 trust=300
"""

import argparse

import numpy as np
from scipy.special import expit

import mcps_envs
from mcps_agents import make_agent

ELO = 400 / np.log(10)
STEP = np.log(3)  # one unit of an option's logarithm
CURVATURE, DOUBT = 0.2, 0.15  # the prior of a parabola, in logits a square unit
WHOLE = {"evaluate_after", "expand_after", "rho", "window"}


def play(env, agents, opening):
    """The first seat's score. A game stops once four searches in a row agree on its winner."""
    env.reset(seed=0)
    for action in opening:
        env.step(action)
    values = []
    while not env.terminations[env.agent_selection]:
        seat = env.possible_agents.index(env.agent_selection)
        result = agents[seat].search(env)
        values.append((1 - 2 * seat) * result.value)
        if len(values) >= 4 and (min(values[-4:]) > 0.8 or max(values[-4:]) < -0.8):
            return float(values[-1] > 0)
        env.step(result.action)
    return (1 + env.rewards[env.possible_agents[0]]) / 2


def random_opening(env, rng):
    env.reset(seed=0)
    for _ in range(2):
        mask = env.observe(env.agent_selection)["action_mask"]
        env.step(rng.choice([a for a in np.flatnonzero(mask) if env.action_cell(a)]))
    return env.moves


def features(point):
    return np.concatenate([point, -(point**2)])


def fit(rows, scores, size):
    """The peak, and the covariance of the coefficients, by Newton's method."""
    prior, precision = np.repeat([0, CURVATURE], size), np.repeat([1, DOUBT**-2], size)
    rows, theta = np.reshape(rows, (-1, 2 * size)), prior.copy()
    for _ in range(8):
        chances = expit(rows @ theta)
        hessian = 2 * (rows.T * chances * (1 - chances)) @ rows + np.diag(precision)
        slope = 2 * rows.T @ (scores - chances) - precision * (theta - prior)
        theta += np.linalg.solve(hessian, slope)
    peak = (theta[:size] / (2 * theta[size:].clip(CURVATURE / 2))).clip(-3, 3)
    return peak, theta, np.linalg.inv(hessian)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game")
    parser.add_argument("starts", nargs="+", metavar="OPTION=VALUE")
    parser.add_argument("--agent", default="strong")
    parser.add_argument("--seconds", type=float, default=0.01)
    parser.add_argument("--games", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    starts = {name: float(value) for name, value in (each.split("=") for each in args.starts)}
    env, rng = mcps_envs.make(args.game), np.random.default_rng(args.seed)

    def options(point):
        values = zip(starts, np.exp(STEP * point) * list(starts.values()), strict=True)
        return {k: max(round(v), 1) if k in WHOLE else float(f"{v:.3g}") for k, v in values}

    rows, scores, peak = [], [], np.zeros(len(starts))
    for pair in range(1, args.games // 2 + 1):
        away, centre = rng.normal(0, 0.6, len(peak)), peak + rng.normal(0, 0.5, len(peak))
        points, opening = (centre + away, centre - away), random_opening(env, rng)
        timing = {"seconds": args.seconds, "clock": "cpu", "seed": pair}
        agents = [make_agent(args.agent, **timing, **options(point)) for point in points]
        scores.append((play(env, agents, opening) + 1 - play(env, agents[::-1], opening)) / 2)
        rows.append(features(points[0]) - features(points[1]))
        peak, theta, covariance = fit(rows, scores, len(peak))
        if pair % 10 == 0:
            top = features(peak)
            gain, margin = ELO * top @ theta, 1.96 * ELO * np.sqrt(top @ covariance @ top)
            print(f"{2 * pair} games: {options(peak)}, {gain:+.0f} ± {margin:.0f} Elo", flush=True)


if __name__ == "__main__":
    main()
