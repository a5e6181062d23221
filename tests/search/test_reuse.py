import pytest

from mcps_agents import make_agent
from mcps_agents.search.extensions.reuse import MAX_AGE
from tests.adapters.toys import Nim, begun
from tests.envs.playing import is_over, start
from tests.search.toys import Scripted


def after_a_move_each(spec="mcps:reuse=true"):
    env, agent = start("hex", board_size=5), make_agent(spec, playouts=3000, seed=0)
    first = agent.search(env)
    for action in first.principal_variation[:2]:
        env.step(action)
    return env, agent, first


@pytest.mark.parametrize("name", ["mcps", "grave", "uct"])
def test_the_subtree_of_the_moves_played_is_kept(name):
    env, agent, first = after_a_move_each(f"{name}:reuse=true")
    second = agent.search(env)
    assert 0 < second.reused < first.visits.max()
    assert second.playouts == 3000 and second.visits.sum() == 3000 + second.reused
    assert not second.visits[list(env.moves)].any()


def test_mcps_keeps_the_playouts_that_hold_both_moves_even_if_the_tree_lacks_the_reply():
    env, agent = start("hex"), make_agent("mcps:reuse=true,playouts=200,seed=0")
    first = agent.search(env)
    env.step(first.action)
    env.step(next(a for a in range(121) if a not in first.principal_variation))
    second = agent.search(env, playouts=1)
    # In Hex the reply's cell goes to each player in about half of all playouts.
    holders, kept = first.permutation.count[first.action], second.permutation.count.max()
    assert second.reused == 0 and holders / 6 < kept < holders * 2 / 3
    assert second.amaf.count.max() == 1


def test_no_permutation_statistics_pass_for_amaf_in_a_kept_tree():
    env, agent, _ = after_a_move_each()
    second = agent.search(env, playouts=10)
    assert second.reused > 30 and 0 < second.amaf.count.max() <= 10


@pytest.mark.kernels
def test_counted_codes_keep_their_meaning_in_a_kept_tree():
    env = begun(Nim(41))
    agent = make_agent("grave:reuse=true,move_coding=counted,playouts=300,seed=0")
    for _ in range(3):
        result = agent.search(env)
        assert (result.amaf.count >= result.visits).all()
        env.step(result.action)
    assert result.reused


def test_playing_both_sides_it_keeps_every_visit_of_its_move():
    env, agent = start("hex", board_size=5), make_agent("mcps:reuse=true,seed=0")
    first = agent.search(env)
    env.step(first.action)
    assert agent.search(env).reused == first.visits.max() - 1  # the first one made the node


@pytest.mark.parametrize("change", ["reset", "undo", "another env", "another game", "reseed"])
def test_it_starts_afresh_after(change):
    env, agent, _ = after_a_move_each()
    before = env.clone_state()
    env.step(agent.act(env))
    if change == "reset":
        env.reset()
    elif change == "undo":
        env.restore_state(before)
    elif change == "another env":
        env = start("hex", " ".join(map(env.action_to_text, env.moves)), board_size=5)
    elif change == "another game":
        env = start("nogo", board_size=5)
    else:
        agent.reseed(0)
    result = agent.search(env)
    assert result.reused == 0 and result.visits.sum() == 3000
    assert (result.permutation.count == result.amaf.count).all()


def test_it_follows_a_python_env():
    env, agent = begun(Nim(21)), make_agent("uct:reuse=true,playouts=200,seed=0")
    first = agent.search(env)
    env.step(first.action)
    assert agent.search(env).reused == first.visits.max() - 1
    env.reset()
    assert agent.search(env).reused == 0


@pytest.mark.parametrize("options", ["", ",solver=true", ",threads=2,parallel=root"])
@pytest.mark.parametrize("memory", [2**30, 600_000])
@pytest.mark.kernels
def test_whole_games_stay_legal_as_trees_grow_old_or_full(options, memory):
    env = start("hex", board_size=6, illegal_action="raise")
    agent, run = make_agent(f"mcps:reuse=true,seed=0{options}", max_memory=memory), 0
    while not is_over(env):
        result = agent.search(env)
        assert result.visits.sum() == result.playouts + result.reused
        run = run + 1 if result.reused else 1
        assert run <= MAX_AGE
        env.step(result.action)


def test_a_simulator_that_shows_no_position_keeps_nothing():
    def pays_for(move):
        return 1, [([-(move == a), move == a], None) for a in range(2)]

    game = Scripted((0, [(None, pays_for(0))]), players=2)
    agent = make_agent("strong", seed=0)
    agent.act(game)
    game.game = pays_for(1)
    result = agent.search(game)
    assert (result.reused, result.action) == (0, 1)


def test_a_position_that_only_looks_like_one_in_the_tree_gets_a_new_tree():
    class Doomed(Nim):
        is_doomed = False  # which no observation shows

    for is_doomed in False, True:
        env, agent = begun(Doomed(30)), make_agent("mcps:reuse=true,playouts=100,seed=0")
        env.step(agent.act(env))
        if is_doomed:
            env.is_doomed = True
        assert bool(agent.search(env).reused) != is_doomed
