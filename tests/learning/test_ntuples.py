"""The cheap model against plain numpy, and the choice of its features and tuples."""

import dataclasses

import numpy as np
import pytest
from gymnasium import spaces
from scipy.special import softmax

from benchmarks.new_games import Breakthrough
from examples.reversi import ReversiEnv
from mcps_agents.learning.ntuples import inputs
from mcps_agents.learning.ntuples.games import Dealer
from mcps_agents.learning.ntuples.lookahead import NO_ACTION, Moves, Record
from mcps_agents.learning.ntuples.survey import first_model
from mcps_agents.learning.ntuples.training import Trainer, train
from mcps_agents.models.evaluator import EVEN_SHARE
from mcps_agents.models.ntuples.evaluator import NTupleEvaluator
from mcps_agents.models.ntuples.features import flatten
from mcps_agents.models.ntuples.perceptron import LEAK
from mcps_agents.play.games import make_game
from mcps_agents.play.session import Session


def random_model(game):
    rng = np.random.default_rng(0)
    model = first_model(Dealer(make_game(game)), rng)
    model.tables.entries[..., 1:] = rng.normal(0, 0.05, model.tables.entries[..., 1:].shape)
    return model


def views(game, count):
    """The observations, masks and movers of random games."""
    env, rng, found = make_game(game), np.random.default_rng(1), []
    while len(found) < count:
        session = Session(env)
        while not session.over:
            found.append((*session.view(), session.mover))
            session.play(int(rng.choice(session.legal_actions())))
    return found[:count]


def bits_of(model, observation, mask):
    features, bits = model.features, np.zeros(model.features.bits)
    bits[: len(features.items)] = inputs.switched_on(features, flatten(observation)[None])[0]
    bits[features.observed :][: len(mask)] = mask
    return bits


def plain_outputs(layers, bits, player):
    sums = bits @ layers.hidden[player]
    return layers.output[player] @ np.maximum(sums, LEAK * sums)


def plain_tuples(model, bits, player):
    starts, strides, entries = model.tables
    return entries[player, 0, starts + (bits[: len(strides)] @ strides).astype(int)].sum()


def plain_sum(model, bits, player):
    return plain_tuples(model, bits, player) + plain_outputs(model.value, bits, player)[0]


@pytest.mark.kernels
def test_sums_that_follow_each_change_equal_those_made_afresh():
    model = random_model("connect_four_v3")
    evaluator = NTupleEvaluator(model, 1)
    for observation, mask, player in views("connect_four_v3", 300):
        evaluator.take_in(observation, player, 0)
        evaluator.masks[0, :7] = mask
        evaluator.evaluate(1)
        bits = bits_of(model, observation, mask)
        value = 0.999 * np.tanh(plain_sum(model, bits, player))
        priors = softmax(np.where(mask, plain_outputs(model.policy, bits, player), -np.inf))
        priors += EVEN_SHARE * (mask / mask.sum() - priors)
        assert evaluator.values[0, 0] == pytest.approx(value, abs=1e-4)
        assert evaluator.priors[0, :7] == pytest.approx(priors, abs=1e-4)


def recorded(model, seen, rewards, is_greedy):
    bits = [bits_of(model, *each[:2]).astype(bool) for each in seen]
    moves = Moves(
        inputs=np.packbits(bits, axis=1, bitorder="little").view(np.uint64),
        movers=np.array([each[2] for each in seen], np.int16),
        rewards=np.array(rewards, np.float32),
        is_greedy=np.array(is_greedy),
        is_last=np.arange(len(seen)) == len(seen) - 1,
        actions=np.tile(np.array([2, 5, NO_ACTION], np.int16), (len(seen), 1)),
        values=np.tile(np.array([0.5, -0.5, 0], np.float32), (len(seen), 1)),
    )
    return Record(**moves._asdict()), bits


def trainer_of(model, **rates):
    room = {"ahead": np.zeros(2), "odds": np.zeros((2, 7)), "policy_every": 1, "temperature": 1}
    room |= {"most_step": 1e9}
    return Trainer(evaluator=NTupleEvaluator(model, 1), discount=1, trace=0.5, **room, **rates)


@pytest.mark.kernels
def test_targets_are_lambda_returns_that_stop_at_a_random_move():
    model, seen = random_model("connect_four_v3"), views("connect_four_v3", 4)
    record, bits = recorded(model, seen, [[0, 0]] * 3 + [[-1, 1]], [True, False, True, True])
    values = [0.999 * np.tanh(plain_sum(model, b, row % 2)) for row, b in enumerate(bits)]
    targets = np.array([-values[1], -(values[3] + 1) / 2, 1])
    train(trainer := trainer_of(model), record, 0, 4)
    assert trainer.count == 3
    assert trainer.squared_targets == pytest.approx(sum(targets**2), abs=1e-4)
    errors = targets - np.delete(values, 1)
    assert trainer.squared_errors == pytest.approx(sum(errors**2), abs=1e-4)


@pytest.mark.kernels
@pytest.mark.parametrize("part", ["value", "policy"])
def test_a_step_goes_down_the_slope_that_differences_find(part):
    model, seen = random_model("connect_four_v3"), views("connect_four_v3", 9)[-1:]
    record, [bits] = recorded(model, seen, [[0.5, -0.5]], [True])
    layers, before = getattr(model, part), [each.copy() for each in getattr(model, part)]

    def loss(hidden, output):
        changed = layers._replace(hidden=hidden, output=output)
        if part == "policy":
            return -softmax([0.5, -0.5]) @ np.log(softmax(plain_outputs(changed, bits, 0)[[2, 5]]))
        total = plain_sum(dataclasses.replace(model, value=changed), bits, 0)
        return np.logaddexp(total, -total) - 0.5 * total

    rates = {"hidden_rate": bits.sum() + 1, "output_rate": 1, "policy_rate": 1}
    train(trainer_of(model, **rates), record, 0, 1)
    steps = [(after - old).astype(float) for after, old in zip(layers, before, strict=True)]
    for moved in np.eye(2):
        shifts = [1e-5 * share * step for share, step in zip(moved, steps, strict=True)]
        fall = loss(*(b - s for b, s in zip(before, shifts, strict=True)))
        fall -= loss(*(b + s for b, s in zip(before, shifts, strict=True)))
        squares = sum(moved * [(step**2).sum() for step in steps])
        assert fall / 2e-5 == pytest.approx(squares, rel=0.02) and squares > 0


@pytest.mark.parametrize(
    ("game", "turns"),
    [(ReversiEnv, 8), ("connect_four_v3", 2), (Breakthrough, 2), ("hex:board_size=5", 2)],
)
def test_tuples_are_shared_under_the_games_symmetries_and_no_others(game, turns):
    model = random_model(game)
    observation, mask, player = views(game, 9)[-1]
    axes = (1, 2) if game is Breakthrough else (0, 1)
    images = [np.flip(observation, each) for each in ((), axes[:1], axes[1:], axes)]
    if observation.shape[axes[0]] == observation.shape[axes[1]]:
        images += [image.swapaxes(*axes) for image in images]
    sums = [plain_tuples(model, bits_of(model, image, mask), player) for image in images]
    assert np.isclose(sums, sums[0]).sum() == turns


def test_every_kind_of_space_gives_features_that_tell_its_observations_apart():
    parts = spaces.MultiDiscrete([3, 4]), spaces.MultiBinary(3), spaces.Box(0, 4, (2, 2), int)
    space = spaces.Dict({"b": spaces.Tuple(parts), "a": spaces.Discrete(5, start=-2)}, seed=0)
    seen = np.array([flatten(space.sample()) for _ in range(500)])
    features, grid = inputs.choose_features(inputs.parts_of(space), seen, 2)
    assert grid.features.shape == (2, 2, 4)
    assert len(np.unique(inputs.switched_on(features, seen), axis=0)) == len(
        np.unique(seen, axis=0)
    )


@pytest.mark.parametrize("axis", [1, 2, None])
def test_a_board_is_found_in_a_flat_array(axis):
    boards = np.random.default_rng(0).integers(3, size=(200, 25))
    seen = boards if axis is None else np.stack([boards == 1, boards == 2], axis).reshape(200, -1)
    if axis:
        seen = np.hstack([seen, np.ones((200, 3))])
    features, grid = inputs.choose_features(
        inputs.parts_of(spaces.Box(0, 2, seen[0].shape)), seen, 2
    )
    is_on = inputs.switched_on(features, seen)[:, grid.features]
    assert is_on.shape == (200, 5, 5, 2)
    np.testing.assert_array_equal(is_on.any(3).reshape(200, 25), boards > 0)


def test_levels_go_on_beyond_those_of_random_play():
    seen = np.array([[0], [2], [4], [8], [16]])
    features, _ = inputs.choose_features(inputs.parts_of(spaces.Box(0, 2**11, (1,), int)), seen, 2)
    tiles = 2 ** np.arange(1, 12)[:, None]
    assert inputs.switched_on(features, tiles).sum(1).tolist() == [*range(2, 13)]
