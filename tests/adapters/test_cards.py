"""Card games: the redraws, the twins, and searches that depend on nothing hidden."""

import contextlib
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from pettingzoo.utils import wrappers

from mcps_adapters import legal_actions
from mcps_adapters.compiled.boards import Boards
from mcps_adapters.copying.chance import Dice
from mcps_adapters.copying.snapshot import Snapshot
from mcps_adapters.hidden import cards
from mcps_adapters.twins import leduc
from mcps_agents import AlphaBetaAgent, OpponentEnv, RandomAgent, make_agent, play_match
from mcps_envs import GAME_OVER, GameEnv, Rules, new_state
from mcps_envs.native.random import below
from tests.adapters.toys import (
    Nim,
    begun,
    compiled_game,
    gym,
    is_over,
    stock,
    twin_position,
    wander,
)

SMALL_HANABI = {"colors": 2, "hand_size": 2, "max_information_tokens": 3, "max_life_tokens": 1}
TABLES = {
    "leduc": (lambda: stock("leduc_holdem", [0, 3]), cards.redeal_poker),
    "limit": (lambda: stock("texas_holdem", [0, 3], num_players=2), cards.redeal_poker),
    "no limit": (lambda: stock("texas_holdem_no_limit", [1], num_players=3), cards.redeal_poker),
    "hanabi": (lambda: stock("hanabi", **SMALL_HANABI), cards.redeal_hanabi),
    "blackjack": (lambda: gym("Blackjack"), cards.redeal_blackjack),
}


def secrets(env):
    base = env.unwrapped
    if isinstance(base, gymnasium.Env):
        return str(base.dealer)
    if hasattr(base, "hanabi_env"):
        return str(base.hanabi_env.game_state)
    return str(
        [np.char.mod("%s", np.array(p.hand, object)).tolist() for p in base.env.game.players]
    )


@pytest.mark.parametrize(
    ("game", "text"),
    [
        *((game, "strong") for game in TABLES),
        ("leduc", "mcps:route=snapshot"),
        ("hanabi", "strong:route=snapshot"),
        ("blackjack", "strong:route=snapshot"),
    ],
)
def test_deals_that_look_the_same_get_the_same_search(game, text):
    (make, redeal), deals, searches = TABLES[game], set(), set()
    env = make()
    for seed in range(4):
        redeal(env.unwrapped, np.random.default_rng(seed))
        deal, found = secrets(env), make_agent(text, playouts=30, seed=0).search(env)
        assert secrets(env) == deal and not found.proven and np.isnan(found.proven_values).all()
        deals.add(deal)
        searches.add((found.visits.tobytes(), found.direct.mean.tobytes(), found.policy.tobytes()))
    assert len(searches) == 1 < len(deals)


@pytest.mark.parametrize("options", [{}, {"players": 3, "ranks": 3}])
def test_a_hanabi_redraw_keeps_to_the_hints_and_changes_only_the_movers_cards(options):
    env, rng, changed = stock("hanabi", max_life_tokens=9, **options), np.random.default_rng(0), 0
    spiel = env.unwrapped.hanabi_env
    for turn in range(14):
        real, mover = spiel.game_state, spiel.game_state.current_player()
        for _ in range(3):
            cards.redeal_hanabi(env.unwrapped, rng)
            assert spiel.game_state.observation_string(mover) == real.observation_string(mover)
            changed += str(spiel.game_state) != str(real)
        spiel.game_state = real
        wander(env, 1, turn)
    assert changed > 35


@pytest.mark.parametrize("game", ["leduc", "limit", "no limit", "hanabi"])
def test_a_redraw_keeps_the_movers_view_at_every_move_and_can_be_played_out(game):
    (make, redeal), rng, agent = TABLES[game], np.random.default_rng(0), RandomAgent(seed=0)
    env = make()
    for seed in range(8):
        env.reset(seed=seed)
        while not is_over(env):
            redeal(copy := Snapshot(env, Dice()).thaw().unwrapped, rng)
            assert data_equivalence(copy.last()[0], env.last()[0])
            while not is_over(copy):
                copy.step(agent.act(copy))
            env.step(agent.act(env))


def test_the_leduc_twin_plays_like_the_stock_env():
    env, agent, endings = stock("leduc_holdem"), RandomAgent(seed=0), set()
    for _ in range(400):
        env.reset()
        table = env.unwrapped.env.game
        while not is_over(env):
            position, action = twin_position(env), agent.act(env)
            assert np.array_equal(
                position.planes(position.state, table.game_pointer), env.last()[0]["observation"]
            )
            position.state.cards[:2] = [leduc.RANKS.index(each.hand.rank) for each in table.players]
            game = compiled_game(position._replace(rules=leduc.RULES.in_the_open))
            game.restart()
            game.play(action)
            env.step(action)
            assert game.frame.returns.tolist() == list(env.rewards.values())
            if not is_over(env):
                assert game.frame.player == table.game_pointer
                assert np.array_equal(game.frame.legal[:4], env.last()[0]["action_mask"])
                assert game._record.chips.tolist() == [each.in_chips for each in table.players]
        assert game.frame.player == GAME_OVER
        endings.add(env.rewards["player_0"])
    assert len(endings) > 12


def test_the_leduc_twin_deals_from_the_cards_that_are_left():
    position = twin_position(stock("leduc_holdem"))
    game, mover, dealt = compiled_game(position), position.state.player, Counter()
    for _ in range(5_000):
        game.restart()
        dealt[game._record.cards[1 - mover]] += 1 / 5_000
    odds = [0.2 if rank == position.state.cards[mover] else 0.4 for rank in range(3)]
    assert [dealt[rank] for rank in range(3)] == pytest.approx(odds, abs=0.03)


@pytest.mark.parametrize("options", [{"sab": True}, {"sab": False, "natural": True}])
@pytest.mark.parametrize("hand", [[1, 10], [10, 7], [1, 2, 3]])
@pytest.mark.parametrize("action", [0, 1])
def test_the_blackjack_twin_has_the_stock_envs_odds(options, hand, action):
    env, real, twin = gym("Blackjack", **options).unwrapped, Counter(), Counter()
    env.player, env.dealer = hand[:], [1, 5]
    game = compiled_game(twin_position(env))
    for _ in range(1_500):
        env.player, env.dealer = hand[:], [1, 0]
        cards.redeal_blackjack(env, env.np_random)
        real[env.step(action)[1:3]] += 1
        game.restart()
        game.play(action)
        twin[game.frame.returns[0], game.frame.player == GAME_OVER] += 1
    assert real.keys() == twin.keys() and all(abs(real[key] - twin[key]) < 90 for key in real)


def test_a_poker_match_reports_chips():
    result = play_match("leduc_holdem_v4", "strong:playouts=200", "random", games=200, workers=0)
    ours, theirs = result.players
    pairs = np.array([row["return"] for row in result.rows()]).reshape(-1, 2).mean(axis=1)
    margin = 1.9842 * pairs.std(ddof=1) / 10  # Student's t with 99 degrees of freedom
    assert ours.return_interval == pytest.approx(
        (pairs.mean() - margin, pairs.mean() + margin), 1e-3
    )
    assert ours.return_interval[0] > 0 and theirs.mean_return == -ours.mean_return
    assert "Mean return of strong" in str(result)


@pytest.mark.parametrize("game", ["leduc", "blackjack"])
def test_only_a_search_that_redraws_gets_the_twin(game):
    env = TABLES[game][0]()
    assert make_agent("strong:playouts=5").search(env).route == "twin"
    assert make_agent("strong:playouts=5,allow_peeking=true").search(env).route == "snapshot"
    with pytest.raises(ValueError, match="hidden information"):
        AlphaBetaAgent().act(env)


# Player 0 takes 0.5, or lets player 1 see a coin and speak, and then wins 1 by naming the coin.
# Player 1's speech is lost, so naming it is worth 0 to an honest planner.


def coin_moves(state, mask):
    mask[:] = 1


def coin_play(state, action):
    state.moves += 1
    state.player = state.moves % 2
    if state.moves == 1 and action == 0:
        state.rewards[0], state.player = 0.5, GAME_OVER
    elif state.moves == 3:
        state.rewards[0], state.player = 1 if action == state.coin else -1, GAME_OVER


def coin_observe(state, player, planes):
    planes[0], planes[1] = state.moves, state.coin * player


def coin_resample(state, player, rng):
    state.coin = below(rng, 2)


def shows_the_coin(state, player, planes):
    planes[1] = state.coin


COIN = {"legal_moves": coin_moves, "play": coin_play, "resample_hidden": coin_resample}
COIN_RULES = Rules(**COIN, observe=coin_observe)


class CoinEnv(GameEnv):
    name = "coin"

    def __init__(self, rules=COIN_RULES):
        start = new_state(2, coin=np.int64, moves=np.int64)
        super().__init__(rules, start, 2, gymnasium.spaces.Box(0, 3, (2,), np.int8), {})


@pytest.mark.parametrize("route", ["compiled", "hooks"])
@pytest.mark.parametrize(
    "rule", ["uct", "puct", pytest.param("mcps:trust=1", marks=pytest.mark.kernels)]
)
def test_a_player_does_not_act_on_what_only_another_has_seen(rule, route):
    env, options = begun(CoinEnv()), {"playouts": 600, "seed": 0, "route": route, "exploration": 1}
    assert make_agent(rule, **options, information_sets=True).act(env) == 0
    assert make_agent(rule, **options).act(env) == 1  # in one tree, the coin's node tells


def test_a_redraw_that_changes_the_movers_view_is_named():
    class Piles(Nim):
        def resample_hidden(self, agent, rng):
            self.stones = int(rng.integers(5, 50))

    with pytest.raises(ValueError, match=r"Piles\.resample_hidden changed what the mover"):
        make_agent("strong").act(begun(Piles()))
    with pytest.raises(ValueError, match=r"resample_hidden\(\) changed what the mover"):
        make_agent("uct").act(begun(CoinEnv(Rules(**COIN, observe=shows_the_coin))))
    with pytest.raises(ValueError, match="need observe"):
        Rules(**COIN)


def test_information_sets_warn_where_nothing_is_hidden():
    with pytest.warns(UserWarning, match="without hidden information"):
        make_agent("uct:information_sets=true,playouts=2").act(begun(Nim()))


@pytest.mark.parametrize("observe", [coin_observe, shows_the_coin])
def test_a_secret_deal_without_a_redraw_is_refused(observe):
    class Dealt(CoinEnv):
        def deal(self, state, rng):
            state.coin = rng.integers(2)

        def planes(self, state, player):
            observe(state, player, planes := np.zeros(2, np.int8))
            return planes

    env = begun(Dealt(COIN_RULES.in_the_open))
    make_agent("uct:playouts=2,allow_peeking=true").act(env)
    is_secret = observe is coin_observe
    with pytest.raises(ValueError, match="a deal that") if is_secret else contextlib.nullcontext():
        make_agent("uct:playouts=2").act(env)


def test_one_class_may_deal_openly_or_in_secret_by_an_option_outside_its_settings():
    class Dealt(CoinEnv):
        def __init__(self, is_open):
            super().__init__(COIN_RULES.in_the_open)
            self.is_open = is_open

        def deal(self, state, rng):
            state.coin = rng.integers(2)

        def planes(self, state, player):
            return np.int8([0, state.coin * (player or self.is_open)])

    agent, env = make_agent("uct:playouts=2"), begun(wrappers.BaseWrapper(Dealt(True)))
    assert agent.search(env).route == "compiled"
    env.env = begun(Dealt(False))  # the wrapper has passed the gate, but not with this game
    with pytest.raises(ValueError, match="a deal that"):
        agent.act(env)


def test_an_agent_that_cannot_redraw_is_refused_by_an_env_with_a_redraw():
    class Piles(Nim):
        def resample_hidden(self, agent, rng):
            pass

    with pytest.raises(ValueError, match="what its resample_hidden redraws"):
        AlphaBetaAgent().act(begun(Piles()))


def test_hanabi_takes_the_seeds_of_a_match_and_of_an_opponent_env():
    make = TABLES["hanabi"][0]
    assert not play_match(make, "random", "random", games=10, workers=0).players[0].forfeits
    env = OpponentEnv(make(), "random")
    assert all(env.reset(seed=seed)[1]["action_mask"].any() for seed in range(6))


def test_a_game_that_only_python_can_observe_is_not_searched_in_the_open():
    class Drawn(CoinEnv):
        def planes(self, state, player):
            return super().planes(state, player)

    assert Boards.of(Drawn(), 1) is None
    assert make_agent("uct:playouts=2").search(begun(Drawn())).route != "compiled"


def test_hanabis_informed_playouts_score_and_never_lose_a_life():
    env, rng, scores = TABLES["hanabi"][0](), np.random.default_rng(0), []
    for seed in range(10):
        env.reset(seed=seed)
        while not is_over(env):
            moves = cards.sensible_hanabi_moves(env.unwrapped, legal_actions(env).tolist())
            env.step(int(rng.choice(moves)))
        state = env.unwrapped.hanabi_env.game_state
        assert "Life tokens: 1" in str(state)
        scores.append(state.returns()[0])
    assert np.mean(scores) > 1
