"""A slip in a compiled game gets one short message, with its file and line."""

import pickle
import runpy
import sys
import traceback

import cloudpickle
import numpy as np
import pytest

from mcps_envs import new_state
from mcps_envs.native.compiler import checked, compile_for, entry
from mcps_envs.native.internals import CPUDispatcher
from mcps_envs.native.user_code import Watch

SOURCE = """\
import numba

def cell(board, place):
    return board[place]

@numba.njit
def ahead(board, place):
    return cell(board, place + 1)

def play(state, action):
    state.player = ahead(state.board, action)
"""


@pytest.fixture
def run(tmp_path):
    """Compiles the source's `play` with one edit, and calls it as the toolkit does."""

    def run(old="", new="", action=0, watch=None):
        (path := tmp_path / "game.py").write_text(SOURCE.replace(old, new))
        rule = checked(runpy.run_path(str(path))["play"], watch)
        state = new_state(1, board=(np.int8, (3,)))
        state.board = 5, 6, 7
        call = entry(lambda base, action: rule(base[0], action))
        compile_for(call, state.base, 0).call(state.base, action)
        return state.player

    return run


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "state.board",
            "state.bord",
            "line 11, in play: Unknown field 'bord'. Did you mean 'board'",
        ),
        ("board[place]", "board[plaec]", "line 4, in cell: .*'plaec' is not defined"),
        ("place + 1", "place / 1", "line 4, in cell: .*no getitem.*float64"),
        ("board, place + 1", "board", "line 8, in ahead: .*missing a required argument"),
        ("state, action", "state, action, rng", "line 10, in play: .*chance=True"),
    ],
)
def test_a_function_that_cannot_be_compiled(run, old, new, message):
    with pytest.raises(TypeError, match=f"game.py, {message}") as caught:
        run(old, new)
    assert len(str(caught.value).splitlines()) == 2
    assert "".join(traceback.format_exception(caught.value)).count("\n") < 20


def test_helpers_are_compiled_and_a_bad_index_names_the_line_where_it_now_stands(run):
    assert run(action=1) == 7
    with pytest.raises(IndexError, match=r"game.py, line 4, in cell: .*\n +return board\[place\]"):
        run(action=2)
    with pytest.raises(IndexError, match="line 5, in cell") as caught:
        run("import numba", "import numba\n", action=2)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_negative_index_still_wraps_and_a_watch_notes_it_unless_it_is_written_out(run):
    assert run(action=-2) == 7
    watch = Watch()
    assert run("= ahead", "= state.board[-1] + ahead", action=-3, watch=watch) == 7 + 6
    assert [(place.line, index) for place, index in watch.seen().items()] == [(4, -2)]


def test_a_helper_may_be_in_a_module_and_recursive(run, tmp_path, monkeypatch):
    (tmp_path / "sums.py").write_text("def total(n):\n    return n + total(n - 1) if n else 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    tail = SOURCE[SOURCE.index("def play") :]
    play = "import sums\ndef play(state, action):\n    state.player = sums.total(action)\n"
    assert run(tail, play, action=4) == 10
    del sys.modules["sums"]


def test_a_function_that_numba_knows_is_left_to_it(run):
    overload = "numba.extending.overload(cell)(lambda board, place: lambda board, place: 9)\n"
    assert run("@numba.njit\n", f"{overload}@numba.njit\n") == 9


def test_planes_of_the_wrong_shape_warn_once():
    from tests.cli.ported import RollsPort

    class Flat(RollsPort):
        def planes(self, state, player):
            return np.zeros(2)

    env = Flat()
    env.reset()
    with pytest.warns(UserWarning, match=r"shape \(2,\), but .* \(1,\)") as caught:
        env.last(), env.last()
    assert [(w.filename, w.lineno) for w in caught] == [
        (__file__, Flat.planes.__code__.co_firstlineno)
    ]


def test_a_rule_that_went_to_another_process_still_compiles_its_helpers(monkeypatch):
    def double(number):
        return 2 * number

    sent = cloudpickle.dumps(checked(lambda number: double(number)))
    monkeypatch.setattr(CPUDispatcher, "_memo", {})  # by which numba knows one of this process
    rule = pickle.loads(sent)
    assert entry(lambda number: rule(number))(4) == 8
