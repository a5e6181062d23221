"""While copies of an env are contained, the rest of the user's program goes on as ever."""

import builtins
import contextlib
import gc
import io
import os
import pickle
import shutil
import signal
import sqlite3
import sys
import threading
import time
import types
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from mcps_adapters import CopyError
from mcps_adapters.copying.containment import patching
from mcps_adapters.copying.containment.footprint import footprint_of
from mcps_adapters.copying.containment.reach import Reach
from mcps_adapters.routes import RouteOptions, Router
from mcps_agents import make_agent, play_match
from tests.adapters.test_side_effects import (
    Noting,
    contents,
    folder,  # noqa: F401
    marking,
    plan,
    rarely,
)
from tests.adapters.toys import Nim, begun

pytestmark = pytest.mark.usefixtures("folder")


def plan_during(deed, env):
    """Search, and have another thread do something once in the middle of the search."""
    waiting = [threading.Thread(target=deed)]

    def policy(env, legal, rng):
        if waiting:
            (thread := waiting.pop()).start()
            thread.join()
        return legal[0]

    plan(begun(env), playouts=20, playout_policy=policy)
    assert not waiting


class Trainer:
    def __init__(self):
        self.bonus, self.weights, self.losses = 0, np.zeros(2), []


LEVEL, OPTIONS, TRAINER = 0, {"bonus": 0}, Trainer()


class Reading(Nim):
    def take(self, count):
        super().take(count)
        self.LEVEL = [LEVEL]
        self.LEVEL.append(OPTIONS["bonus"] + TRAINER.bonus + TRAINER.weights.sum())


def test_changes_to_variables_that_steps_only_read_are_kept():
    def train():
        global LEVEL
        LEVEL += 1
        OPTIONS["bonus"] += 1
        TRAINER.bonus += 1
        TRAINER.weights += 1
        TRAINER.losses.append(0)

    for _ in range(2):
        plan_during(train, Reading(6))
    assert LEVEL == OPTIONS["bonus"] == TRAINER.bonus == len(TRAINER.losses) == 2
    assert TRAINER.weights.tolist() == [2, 2]


def test_a_thread_keeps_what_it_adds_to_a_list_that_it_holds():
    totals = [0]

    class Counting(Nim):
        def take(self, count):
            super().take(count)
            totals[0] += 1

    plan_during(lambda own=totals: own.append("mine"), Counting(6))
    assert totals == [0, "mine"]


STEPS = 0


class Counted(Nim):
    def take(self, count):
        global STEPS
        super().take(count)
        STEPS += 1


@pytest.mark.parametrize("writes", [False, True])
def test_a_search_is_refused_if_it_could_lose_what_a_running_thread_stores(writes):
    def play(env):
        done.wait()
        env.step(1)

    def report(env):
        done.wait()
        return STEPS

    done, before = threading.Event(), STEPS
    refused = pytest.raises(CopyError, match=r"STEPS, and so may another thread.*play")
    thread = threading.Thread(target=play if writes else report, args=[begun(Counted(6))])
    thread.start()
    try:
        with refused if writes else contextlib.nullcontext():
            assert plan(begun(Counted(6))) == 2
    finally:
        done.set()
        thread.join()
    assert before + writes == STEPS


def test_a_thread_that_waits_for_something_else_could_wake_during_the_search():
    def play(env):
        other.result()
        env.step(1)

    other = Future()
    thread = threading.Thread(target=play, args=[begun(Counted(6))])
    thread.start()
    try:
        with pytest.raises(CopyError, match="STEPS, and so may another thread"):
            plan(begun(Counted(6)))
    finally:
        other.set_result(None)
        thread.join()


def test_a_thread_that_waits_for_the_search_does_not_hinder_it():
    env = begun(Counted(6))
    with ThreadPoolExecutor(1) as pool:
        env.step(pool.submit(plan, env).result())
    assert env.stones == 4


def test_a_search_waits_for_one_that_is_stepping_a_copy_in_another_thread():
    def search(simulator):
        with simulator.searching():
            simulator.restart(np.random.default_rng(0))
            simulator.step(0)
            return STEPS

    router, before = Router(RouteOptions(allow_peeking=True)), STEPS
    first, second = (router.open(begun(Counted(6))).simulator for _ in range(2))
    with ThreadPoolExecutor(1) as pool:
        with first.searching():
            first.restart(np.random.default_rng(0))
            first.step(0)
            waiting = pool.submit(search, second)
            time.sleep(0.3)
        assert waiting.result() == before + 1
    assert before == STEPS


def test_an_evaluator_keeps_what_it_stores_in_a_variable_that_steps_change():
    counts, calls, batches = {"steps": 0, "batches": 0}, 0, []

    class Counting(Nim):
        def take(self, count):
            nonlocal calls
            super().take(count)
            counts["steps"] += 1
            calls -= 1

    def evaluator(observations, masks):
        nonlocal calls
        counts["batches"] += 1
        calls += 1
        batches.append(len(masks))
        return None, np.zeros(len(masks))

    agent = make_agent("uct", playouts=30, seed=0, evaluator=evaluator, allow_peeking=True)
    agent.search(begun(Counting(9)))
    agent.search_many([begun(Counting(9)), begun(Counting(8))])
    assert counts == {"steps": 0, "batches": len(batches)} and calls == len(batches) > 9


class Untried(Nim):
    def __init__(self):
        super().__init__(6)


class AsksAnAgent:
    def act(self, env):
        assert footprint_of(env).tried
        return plan(env, playouts=5)


def test_the_trial_is_not_on_the_clock_of_a_player_that_asks_an_agent():
    result = play_match(Untried, AsksAnAgent, "random", games=1, workers=0, move_timeout=60)
    assert not result.players[0].forfeit_reasons


def test_a_log_that_the_env_shares_with_a_thread_gets_the_threads_lines():
    class Logging(Nim):
        def take(self, count):
            super().take(count)
            print("step", file=log)
            run.file.write("step")
            database.execute("INSERT INTO rows VALUES ('step')")

    def note():
        print("mine", file=log)
        run.file.write("mine")
        run.epochs += 1
        with database:
            database.execute("INSERT INTO rows VALUES ('mine')")

    database = sqlite3.connect("rows.db", check_same_thread=False)
    with open("one", "w") as log, open("two", "w") as file, contextlib.closing(database):
        database.execute("CREATE TABLE rows(text)")
        run = types.SimpleNamespace(file=file, epochs=0)
        plan_during(note, Logging(6))
        assert database.execute("SELECT text FROM rows").fetchall() == [("mine",)]
    assert Path("one").read_text() == "mine\n" and Path("two").read_text() == "mine"
    assert run.file is file and run.epochs == 1


def test_a_generator_that_no_step_draws_from_is_no_reason_to_refuse():
    class Levelled(Nim):
        def take(self, count):
            super().take(count)
            self.level = run.level if self.stones < 99 else next(levels)

    levels, drawn = (level for level in range(9)), []
    run = types.SimpleNamespace(level=0, batches=(batch for batch in range(9)))
    plan_during(lambda: drawn.extend([next(run.batches), next(levels)]), Levelled(6))
    assert drawn == [0, 0] and next(run.batches) == next(levels) == 1


def test_a_signal_handler_that_interrupts_a_copy_saves_its_checkpoint(capsys):
    def save(number, frame):
        Path("checkpoint").write_text("weights")
        print("saved")

    before = signal.signal(signal.SIGTERM, save)
    try:
        env = begun(Noting(rarely(lambda env: signal.raise_signal(signal.SIGTERM))))
        plan(env, playouts=5, playout_policy=marking)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert Path("checkpoint").read_text() == "weights" and "saved" in capsys.readouterr().out


def test_the_standard_streams_stay_the_same_objects():
    """`print` does not keep its stream alive, so to drop one can crash another thread."""
    seen = []
    plan_during(lambda: seen.extend([sys.stdout, sys.stderr]), Noting(print))
    assert seen == [sys.stdout, sys.stderr] and "write" not in vars(sys.stdout)


def test_a_function_that_was_imported_during_a_search_acts_as_the_real_one():
    found = {}

    def load():
        found["store"] = type("Store", (), {"opener": open, "remove": os.remove})()
        found["pickled"] = pickle.dumps(np.savetxt)
        found["takes_descriptors"] = os.open in os.supports_dir_fd

    plan_during(load, Noting(print))
    with found["store"].opener("old") as file:
        assert file.read() == "precious\n"
    found["store"].remove("old")
    assert not os.path.exists("old") and pickle.loads(found["pickled"]) is np.savetxt
    assert found["takes_descriptors"] == (os.open in os.supports_dir_fd)


def test_an_interrupt_while_the_stand_ins_are_set_up_leaves_none(monkeypatch):
    def interrupted(modules):
        yield from list(places(modules))[:3]
        raise KeyboardInterrupt

    places, real = patching._targets, builtins.open
    monkeypatch.setattr(patching, "_targets", interrupted)
    with pytest.raises(KeyboardInterrupt), patching.patches.held():
        pass
    assert builtins.open is io.open is real


class Recorder:
    def __init__(self):
        self.moves = []

    def __del__(self):
        Path("old").write_text(str(self.moves))


def test_the_copies_of_an_envs_parts_are_not_finalized():
    env = begun(Noting(lambda env: env.recorder.moves.append(0), recorder=Recorder()))
    plan(env)
    gc.collect()
    assert Path("old").read_text() == "precious\n"
    del env.recorder
    assert Path("old").read_text() == "[]"


def test_a_copy_can_empty_a_folder_and_make_it_again():
    def note(env):
        shutil.rmtree("frames")
        os.makedirs("frames")
        os.makedirs("scratch")
        shutil.rmtree("scratch")

    os.mkdir("frames")
    Path("frames/first").touch()
    before = contents(Path())
    assert plan(begun(Noting(note))) == 2 and contents(Path()) == before


@pytest.mark.parametrize("is_installed", [False, True])
def test_a_library_is_not_the_users_code_wherever_it_is_installed(is_installed, monkeypatch):
    name = f"library_{is_installed}"
    Path(f"{name}.py").write_text("TABLE = {}\ndef note(env): TABLE[0] = 0")
    if is_installed:
        os.mkdir(f"{name}-1.dist-info")
        Path(f"{name}-1.dist-info/RECORD").write_text(f"{name}.py,,\n")
    monkeypatch.syspath_prepend(os.getcwd())
    labels = [each.label for each in Reach(Noting(__import__(name).note)).variables]
    assert (f"{name}.TABLE" in labels) != is_installed


LIBRARY = """
CALLS, LOG, CACHE, TALLY = 0, [], {}, {}

class Meter:
    total = 0

    @classmethod
    def note(cls, env):
        global CALLS
        CALLS, cls.total, CACHE[len(CACHE)] = CALLS + 1, cls.total + env.stones, 0
        LOG.append(env.stones)
        for key in "all", len(TALLY):
            TALLY[key] = TALLY.get(key, 0) + 1
"""


def test_only_real_moves_change_the_variables_of_an_installed_package(monkeypatch):
    Path("meters.py").write_text(LIBRARY)
    os.mkdir("meters-1.dist-info")
    Path("meters-1.dist-info/RECORD").write_text("meters.py,,\n")
    monkeypatch.syspath_prepend(os.getcwd())
    meters = __import__("meters")
    env = begun(Noting(lambda env: meters.Meter.note(env)))
    env.step(plan(env, allow_peeking=False))
    assert (meters.CALLS, meters.LOG, meters.Meter.total) == (1, [4], 4)
    assert meters.CACHE == {0: 0}
    assert meters.TALLY == {"all": 1, 0: 1}
