"""Train a small network on the planner's self-play, and plug it into PUCT. It needs only numpy.

python examples/puct_network.py
"""

import argparse

import numpy as np

import mcps_envs
from mcps_agents import PUCTAgent, play_match, self_play

BOARD_SIZE = 5


class Network:
    """One hidden layer. Its outputs are a logit for each move, and then the value."""

    def __init__(self, inputs, actions, rng, hidden=256):
        self.layers = [
            rng.normal(0, 1 / np.sqrt(rows), (rows, columns)).astype(np.float32)
            for rows, columns in [(inputs + 1, hidden), (hidden, actions + 1)]
        ]

    def __call__(self, observations, masks):
        """This is all that the planner asks for: `(priors, values)` for a batch of positions."""
        return self._forward(observations, masks)[2:]

    def _forward(self, observations, masks):
        planes = observations.reshape(len(masks), -1)
        inputs = np.column_stack([planes, np.ones(len(masks), np.float32)])
        hidden = np.maximum(inputs @ self.layers[0], 0)
        outputs = hidden @ self.layers[1]
        logits = np.where(masks, outputs[:, :-1], -np.inf)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return inputs, hidden, odds / odds.sum(axis=1, keepdims=True), np.tanh(outputs[:, -1])

    def train(self, data, rng, epochs=40, batch=64, rate=0.1):
        """Gradient descent on the cross-entropy of the policy and of the value."""
        for epoch in range(epochs):
            step = rate * (1 - epoch / epochs) / batch
            order = rng.permutation(len(data.masks))
            for rows in np.array_split(order, max(len(order) // batch, 1)):
                inputs, hidden, priors, values = self._forward(
                    data.observations[rows], data.masks[rows]
                )
                errors = np.column_stack([priors - data.policies[rows], values - data.values[rows]])
                self.layers[0] -= step * inputs.T @ (errors @ self.layers[1].T * (hidden > 0))
                self.layers[1] -= step * hidden.T @ errors


def main(training_games=2_000, match_games=200):
    env, rng = mcps_envs.make("hex", board_size=BOARD_SIZE), np.random.default_rng(0)
    teacher = "mcps:playouts=400,temperature=1,random_moves=0.15"
    data = self_play(env, teacher, games=training_games, seed=0)
    network = Network(data.observations[0].size, data.masks.shape[1], rng)
    network.train(data, rng)
    print(f"Trained on {len(data.masks):,} positions")

    guided = PUCTAgent(playouts=32, evaluator=network, batch_size=4)
    for rival in "puct:playouts=32", "mcps:playouts=32":
        result = play_match(env, guided, rival, games=match_games, openings=1, workers=0)
        low, high = result.score_interval
        print(f"The network scores {result.score:.1%} ({low:.1%} to {high:.1%}) against {rival}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--training-games", type=int, default=2_000)
    parser.add_argument("--match-games", type=int, default=200)
    main(**vars(parser.parse_args()))
