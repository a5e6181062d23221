"""Planning leaves the world alone: files, logs, databases, other programs and variables."""

import builtins
import bz2
import contextlib
import csv
import ctypes
import gzip
import io
import itertools
import logging
import os
import random
import secrets
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from os import remove
from pathlib import Path

import gymnasium
import numpy as np
import pygame
import pytest

from mcps_adapters import CopyError
from mcps_adapters.copying.containment.footprint import footprint_of
from mcps_adapters.isolation import process
from mcps_agents import make_agent
from tests.adapters.test_copying import BeyondReach, InAClassAttribute, with_hooks
from tests.adapters.toys import Guess, Nim, begun


class Noting(Nim):
    """Calls `note(env)` in every step."""

    def __init__(self, note, **attributes):
        super().__init__(6)
        vars(self).update(attributes, note=note)

    def take(self, count):
        super().take(count)
        self.note(self)


HookedNoting = with_hooks(Noting)


def plan(env, **options):
    """To save time, most tests skip the search for secrets."""
    usual = {"playouts": 200, "seed": 0, "allow_peeking": True}
    return make_agent("strong", **usual | options).act(env)


def rarely(note):
    """Only in the search itself, as the playout policy that marks a copy has no part in a trial."""
    return lambda env: hasattr(env, "is_marked") and note(env)


def marking(env, legal, rng):
    env.is_marked = True
    return legal[rng.integers(len(legal))]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, which also gets temporary files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "old").write_text("precious\n")
    return tmp_path


# Files


def write_in_every_way(env):
    with open("old", "a") as file:
        file.write("row\n")
        os.fsync(file.fileno())
    with open("old", "a+") as file:
        file.seek(0)
        assert file.read().startswith("precious\nrow\n")
    with gzip.open("log.gz", "at") as file:
        file.write("row")
    os.makedirs("frames/last", exist_ok=True)
    Path("frames/last/text").write_text(str(env.stones))
    np.save("board.npy", np.full(2, env.stones))
    np.savez("board.npz", np.zeros(2))
    np.savetxt("board.txt", [env.stones])
    assert np.load("board.npy")[0] == np.loadtxt("board.txt") == env.stones
    with tempfile.NamedTemporaryFile("w", delete=False) as file:
        file.write("saved")
    os.replace(file.name, "save")
    assert Path("save").read_text() == "saved"
    Path(tempfile.mkdtemp(), "left").touch()


@pytest.mark.parametrize("kind", [Noting, HookedNoting])
def test_only_real_moves_write_files(kind, folder):
    env, before, real_open = begun(kind(write_in_every_way)), contents(folder), builtins.open
    action = plan(env, allow_peeking=kind is HookedNoting)
    assert action == 2 and contents(folder) == before
    assert builtins.open is io.open is real_open
    env.step(action)
    assert (folder / "old").read_text() == "precious\nrow\n"


def test_effects_that_no_trial_has_met_are_contained_too(folder, capsys):
    def note(env):
        write_in_every_way(env)
        remove("old")
        print("a new record")
        Noting.record = env.stones
        SEEN["records"].append(1)

    before = contents(folder)
    assert plan(begun(Noting(rarely(note))), playout_policy=marking) == 2
    assert contents(folder) == before and not capsys.readouterr().out
    assert not hasattr(Noting, "record") and SEEN == {"records": []}


def test_a_game_that_lives_in_a_file_is_played_without_changing_it(folder):
    class Saved(Nim):
        stones = property(
            lambda env: int(Path("pile").read_text()),
            lambda env, stones: Path("pile").write_text(str(stones)),
        )

    assert plan(begun(Saved(6))) == 2 and Path("pile").read_text() == "6"


@pytest.mark.parametrize("kind", [Noting, HookedNoting])
@pytest.mark.parametrize("mode", ["w", "a+"])
def test_an_open_file_gets_only_the_real_moves(kind, mode, folder):
    def note(env):
        print(env.stones, file=env.file, flush=True)
        os.fsync(env.file.fileno())
        env.rows.writerow(["row"])
        env.write("end\n")
        env.packed.write(b"move")

    with open("log", mode, newline="") as file, gzip.open("log.gz", "wb") as packed:
        env = begun(kind(note, file=file, rows=csv.writer(file), write=file.write, packed=packed))
        env.step(plan(env))
    assert Path("log").read_text().split() == ["4", "row", "end"]
    assert gzip.decompress(Path("log.gz").read_bytes()) == b"move"


@pytest.mark.parametrize("is_open", [False, True])
def test_a_file_that_the_class_keeps_gets_only_the_real_moves(is_open, folder):
    class Lazy(Nim):
        file = open("log", "a") if is_open else None  # noqa: SIM115

        def take(self, count):
            super().take(count)
            Lazy.file = Lazy.file or open("log", "a")  # noqa: SIM115
            print(self.stones, file=Lazy.file)

    env = begun(Lazy(6))
    env.step(plan(env))
    Lazy.file.close()
    assert Path("log").read_text() == "4\n"


@pytest.mark.parametrize("kind", [Noting, HookedNoting])
@pytest.mark.parametrize("mode", ["r", "rb"])
def test_each_copy_reads_on_in_an_open_file_from_its_own_place(kind, mode, folder):
    def note(env):
        env.lines += 1
        assert int(env.file.readline()) == env.lines

    Path("levels").write_text("\n".join("0123456"))
    with open("levels", mode) as file:
        file.readline()
        assert plan(begun(kind(note, file=file, lines=0))) == 2
        assert int(file.readline()) == 1


def test_a_file_in_memory_is_copied():
    def note(env):
        env.text.write("x")
        assert env.text.getvalue().startswith("begun")

    (text := io.StringIO()).write("begun")
    assert plan(begun(Noting(note, text=text))) == 2 and text.getvalue() == "begun"


def test_the_monitor_of_stable_baselines_records_only_real_episodes(folder):
    monitor = pytest.importorskip("stable_baselines3.common.monitor")
    with monitor.Monitor(gymnasium.make("CartPole-v1", max_episode_steps=3), "monitor.csv") as env:
        env.reset(seed=0)
        for _ in range(3):
            env.step(plan(env, playouts=20))
        assert env.get_episode_lengths() == [3]
    assert [row[:6] for row in Path("monitor.csv").read_text().splitlines()[2:]] == ["3.0,3,"]


def test_copies_print_and_log_nothing(caplog, capsys):
    from rich.console import Console

    def note(env):
        logging.getLogger("game").warning("%d left", env.stones)
        print("out", env.stones)
        print("err", env.stones, file=sys.stderr)
        env.console.print("rich")

    env = begun(Noting(note, console=Console()))
    env.step(plan(env))
    assert caplog.messages == ["4 left"]
    assert capsys.readouterr() == ("out 4\nrich\n", "err 4\n")


def test_the_users_other_code_acts_as_ever_during_a_search(folder, capsys):
    def policy(env, legal, rng):
        Path("policy").write_text("called")
        (thread := threading.Thread(target=Path("thread").write_text, args=["ran"])).start()
        thread.join()
        print("policy")
        return legal[0]

    plan(begun(Noting(print)), playouts=3, playout_policy=policy)
    assert Path("policy").read_text() == "called" and Path("thread").read_text() == "ran"
    assert set(capsys.readouterr().out.split()) == {"policy"}


# Databases and other programs


@pytest.fixture
def database(folder):
    with sqlite3.connect("games.db") as connection:
        connection.executescript(
            "CREATE TABLE moves(n); CREATE TABLE rules(n); INSERT INTO rules VALUES (3)"
        )
    yield connection
    connection.close()


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_database_is_read_and_gets_only_the_real_moves(is_kept, database):
    def note(env):
        with env.database or sqlite3.connect("games.db") as connection:
            assert connection.execute("SELECT n FROM rules").fetchall() == [(3,)]
            connection.execute("CREATE TABLE IF NOT EXISTS moves(n)")
            connection.execute("INSERT INTO moves VALUES (?)", [env.stones])
        if not env.database:
            connection.close()

    env = begun(Noting(note, database=database if is_kept else None))
    env.step(plan(env))
    assert database.execute("SELECT n FROM moves").fetchall() == [(4,)]


def test_a_database_whose_rows_are_dicts_does_not_stop_the_trial(database):
    database.row_factory = lambda cursor, row: {"row": row}
    env = begun(Noting(lambda env: env.database.execute("SELECT n FROM rules"), database=database))
    plan(env)
    assert footprint_of(env).is_measured


def forgiving(env):
    with contextlib.suppress(Exception):
        env.database.execute("DELETE FROM rules")


def in_a_thread(env):
    (thread := threading.Thread(target=Path("old").write_text, args=["lost"])).start()
    thread.join()


@pytest.mark.parametrize(
    ("note", "cause"),
    [
        (forgiving, "table rules of the database .*games.db"),
        (in_a_thread, "writes to .*old"),
        (lambda env: bz2.open("old", "w").close(), "writes to .*old"),
        (lambda env: subprocess.run(["touch", "new"]), "starts .*touch"),
        (rarely(lambda env: os.system("touch new")), "starts .*touch"),
        (lambda env: env.file.read(), "reads from a file"),
    ],
)
def test_what_cannot_be_contained_is_refused_before_it_happens(note, cause, folder, database):
    with open("old", "r+") as file:
        env, before = begun(Noting(note, database=database, file=file)), contents(folder)
        with pytest.raises(CopyError, match=f"{cause}.*allow_side_effects"):
            plan(env, playout_policy=marking)
    assert contents(folder) == before


def test_a_server_is_called_only_by_consent():
    def note(env):
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            client.sendto(b"move", env.address)

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        env = begun(Noting(note, address=server.getsockname()))
        with pytest.raises(CopyError, match=r"connects to \('127.0.0.1'"):
            plan(env)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.recv(9)
        env.allow_side_effects = True
        assert plan(env) == 2 and server.recv(9) == b"move"


# Variables


class Tally:
    moves = 0


STEPS, SEEN, TALLY, SPACE = 0, {"records": []}, Tally(), types.SimpleNamespace(total=0)
CACHE, HISTORY, IDS, LARGE = {}, [], itertools.count(), np.zeros(100_000)


def count(env, own=[]):  # noqa: B006
    global STEPS
    STEPS += 1
    Tally.moves += 1
    env.tally.last = env.stones
    SPACE.total += env.stones
    HISTORY.append(next(IDS))
    LARGE[-1] += 1
    own.append(0)


@pytest.mark.parametrize("kind", [Noting, HookedNoting])
def test_only_real_moves_change_variables(kind):
    def counts():
        own = count.__defaults__[0]
        return np.array([STEPS, Tally.moves, SPACE.total / 4, len(HISTORY), LARGE[-1], len(own)])

    env, before, history = begun(kind(count, tally=TALLY)), counts(), HISTORY
    env.step(plan(env))
    assert (counts() - before).tolist() == [1] * 6 and TALLY.last == 4
    assert HISTORY is history and history == [*range(len(history))]


def in_a_closure():
    pile = 0

    def put(env, stones):
        nonlocal pile
        pile = stones

    return type("Enclosed", (Nim,), {"stones": property(lambda env: pile, put)})


class InALog(Nim):
    taken = []  # noqa: RUF012
    stones = property(lambda env: 6 - sum(env.taken), lambda env, n: env.taken.clear())

    def take(self, count):
        self.taken.append(count)


class Aliased(Nim):
    pile = [0]  # noqa: RUF012
    stones = property(lambda env: env.own[0], lambda env, n: Aliased.pile.__setitem__(0, n))

    def __init__(self, stones):
        super().__init__(stones)
        self.own = Aliased.pile


@pytest.mark.parametrize("kind", [InAClassAttribute, in_a_closure(), InALog, Aliased])
def test_a_game_that_lives_in_variables_is_searched_as_any_other(kind):
    envs = begun(kind(6)), begun(Nim(6))
    found, plain = (make_agent("uct:playouts=99,seed=0").search(env) for env in envs)
    assert found.direct.mean.tolist() == plain.direct.mean.tolist()
    assert envs[0].stones == 6


@pytest.mark.parametrize("is_drawn", [False, True])
def test_a_secret_in_a_class_attribute_is_refused(is_drawn):
    class Dealt(Guess):
        def reset(self, *, seed=None, options=None):
            start = super().reset(seed=seed)
            Dealt.coins = self.np_random.integers(2, size=3).tolist()
            return start

    toss = (lambda env: env.coins.pop()) if is_drawn else (lambda env: env.coins[0])
    with pytest.raises(ValueError, match="hidden information"):
        plan(begun(Dealt(toss, rounds=3)), allow_peeking=False)


def test_playouts_that_wait_for_an_evaluator_have_variables_of_their_own():
    def evaluator(observations, masks):
        return np.ones((len(observations), 3)) / 3, np.zeros(len(observations))

    agents = [make_agent("uct", playouts=99, seed=0, evaluator=evaluator) for _ in range(2)]
    envs = [begun(InAClassAttribute(9)), begun(InAClassAttribute(9))], [begun(Nim(9))] * 2
    found, plain = (agent.search_many(own) for agent, own in zip(agents, envs, strict=True))
    assert [each.visits.tolist() for each in found] == [each.visits.tolist() for each in plain]


def test_searches_in_several_threads_leave_a_variable_as_it_was():
    def search(env):
        return [plan(env, playouts=50) for _ in range(10)]

    envs, before = [begun(Noting(count, tally=TALLY)) for _ in range(3)], STEPS
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(3) as threads:
            results = threads.map(search, envs)  # read after all have ended, or it is refused
        assert len(list(results)) == 3
    finally:
        sys.setswitchinterval(interval)
    assert before == STEPS


def test_a_cache_lasts_through_a_search():
    def policy(env, legal, rng):
        sizes.append(len(CACHE))
        return legal[0]

    sizes = []
    plan(begun(Noting(lambda env: CACHE.setdefault(env.stones))), playout_policy=policy)
    assert sizes == sorted(sizes) and sizes[-1] > 3 and not CACHE


def test_an_exception_in_a_search_leaves_the_variables_as_they_were():
    class Failing(InAClassAttribute):
        def take(self, count):
            super().take(count)
            assert not hasattr(self, "is_marked"), "the user's own"

    env = begun(Failing(9))
    with pytest.raises(AssertionError, match="the user's own"):
        plan(env, playout_policy=marking)
    assert env.stones == 9


def test_a_variable_that_has_no_copy_is_named():
    levels = (level for level in range(99))
    with pytest.raises(CopyError, match=r"levels, which .* encloses, a generator"):
        plan(begun(type("Levels", (Nim,), {"take": lambda env, count: next(levels)})()))
    assert next(levels) == 0


def test_state_beyond_reach_is_not_moved_by_the_rehearsal():
    env = begun(BeyondReach(30))
    with pytest.raises(CopyError, match="clone_state"):
        plan(env)
    assert env.stones == 30


def test_a_trial_in_a_new_interpreter_finds_the_same(monkeypatch, folder):
    monkeypatch.setattr(process, "FORKS", False)
    with pytest.raises(CopyError, match=r"writes to .*old"):
        plan(begun(Noting(in_a_thread)))
    assert Path("old").read_text() == "precious\n"


@pytest.mark.parametrize(
    "toss",
    [
        lambda env: np.random.default_rng().integers(2),
        lambda env: random.Random().randrange(2),
        lambda env: secrets.randbelow(2),
    ],
)
def test_chance_from_the_operating_system_follows_the_agents_seed(toss, monkeypatch):
    monkeypatch.undo()  # of the entropy that all other tests get
    agents = [make_agent("uct:playouts=400,seed=0") for _ in range(2)]
    first, second = (agent.search(begun(Guess(toss))).direct.mean for agent in agents)
    assert first.tolist() == second.tolist() == pytest.approx([0.5, 0.5], abs=0.2)


def test_pytorchs_generator_is_neither_foreseen_nor_consumed():
    torch = pytest.importorskip("torch")
    env, before = begun(Guess(lambda env: int(torch.randint(2, ())))), torch.get_rng_state()
    means = make_agent("uct:playouts=400,seed=0").search(env).direct.mean
    assert means == pytest.approx([0.5, 0.5], abs=0.2) and torch.equal(
        torch.get_rng_state(), before
    )


# Drawing


def test_copies_draw_with_pillow_on_canvases_of_their_own():
    from PIL import Image, ImageDraw, ImageFont

    def draw(env):
        env.pen.text((0, 0), str(env.stones), fill=255, font=env.font)
        assert env.canvas.getbbox()

    canvas = Image.new("L", (20, 20))
    env = Noting(draw, canvas=canvas, pen=ImageDraw.Draw(canvas), font=ImageFont.load_default(9))
    assert plan(begun(env), playouts=100) == 2 and canvas.getbbox() is None


def test_an_env_that_draws_with_pygame_in_order_to_play_has_a_canvas_of_its_own():
    def draw(env):
        env.canvas.blit(env.font.render(str(env.stones), False, "white"), (0, 0))
        env.clock.tick(1)

    pygame.font.init()
    canvas, font = pygame.Surface((20, 20)), pygame.font.Font(None, 20)
    assert plan(begun(Noting(draw, canvas=canvas, font=font, clock=pygame.time.Clock()))) == 2
    assert not pygame.surfarray.array3d(canvas).any()


def test_a_write_from_native_code_is_refused_though_it_would_fail_in_silence(folder):
    def write(env):
        libc = ctypes.CDLL(None)
        libc.close(libc.open(b"old", os.O_WRONLY | os.O_TRUNC))

    if (
        sys.platform != "linux"
        or ctypes.CDLL(None).syscall(444, None, *map(ctypes.c_long, (0, 1))) < 3
    ):
        pytest.skip("this kernel lacks Landlock")
    with pytest.raises(CopyError, match="writes a file from native code"):
        plan(begun(Noting(write)))
    assert (folder / "old").read_text() == "precious\n"
