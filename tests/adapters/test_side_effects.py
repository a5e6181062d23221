"""Envs that hold fonts, files and caches: they are copied, and planning leaves no trace."""

import builtins
import csv
import functools
import gc
import gzip
import io
import logging
import shutil
import tempfile
import threading
from pathlib import Path

import gymnasium
import pytest

from mcps_adapters import CopyError
from mcps_agents import make_agent
from tests.adapters.toys import Guess, Nim, begun


class Noting(Nim):
    """Calls `note(env)` in every step."""

    def __init__(self, note, **attributes):
        super().__init__(6)
        vars(self).update(attributes, note=note)

    def take(self, count):
        super().take(count)
        self.note(self)


class HookedNoting(Noting):
    def clone_state(self):
        return self.stones, self.agent_selection, dict(self.rewards), dict(self.terminations)

    def restore_state(self, state):
        self.stones, self.agent_selection, self.rewards, self.terminations = state


def plan(env, **options):
    return make_agent("strong", playouts=200, seed=0, **options).act(env)


def test_copies_draw_with_pillow_on_canvases_of_their_own():
    from PIL import Image, ImageDraw, ImageFont

    def draw(env):
        env.pen.text((0, 0), str(env.stones), fill=255, font=env.font)
        assert env.canvas.getbbox()

    canvas = Image.new("L", (20, 20))
    env = Noting(draw, canvas=canvas, pen=ImageDraw.Draw(canvas), font=ImageFont.load_default(9))
    assert plan(begun(env)) == 2 and canvas.getbbox() is None


@pytest.mark.parametrize("kind", [Noting, HookedNoting])
@pytest.mark.parametrize("mode", ["w", "a", "a+"])
def test_an_open_file_gets_only_the_real_moves(kind, mode, tmp_path):
    def note(env):
        print(env.stones, file=env.file, flush=True)
        env.rows.writerow(["row"])
        env.write("end\n")

    with open(tmp_path / "log", mode, newline="") as file:
        env = begun(kind(note, file=file, rows=csv.writer(file), write=file.write))
        env.step(plan(env))
    assert (tmp_path / "log").read_text().split() == ["4", "row", "end"]


def test_compressed_and_temporary_files_are_left_alone(tmp_path):
    def note(env):
        for file in env.files:
            file.write(b"move")

    with gzip.open(tmp_path / "log.gz", "wb") as packed, tempfile.NamedTemporaryFile() as named:
        assert plan(begun(Noting(note, files=[packed, named]))) == 2
        gc.collect()
        assert packed.tell() == named.tell() == 0 and Path(named.name).exists()


def test_a_file_that_the_game_reads_is_not_discarded_in_silence():
    with tempfile.TemporaryFile() as file, pytest.raises(CopyError, match="restore_state"):
        plan(begun(Noting(lambda env: env.file.read(), file=file)))


def test_a_file_in_memory_is_copied():
    def note(env):
        env.text.write("x")
        assert env.text.getvalue().startswith("begun")

    (text := io.StringIO()).write("begun")
    assert plan(begun(Noting(note, text=text))) == 2 and text.getvalue() == "begun"


def test_the_monitor_of_stable_baselines_records_only_real_episodes(tmp_path):
    monitor = pytest.importorskip("stable_baselines3.common.monitor")
    path = tmp_path / "monitor.csv"
    with monitor.Monitor(gymnasium.make("CartPole-v1", max_episode_steps=3), str(path)) as env:
        env.reset(seed=0)
        for _ in range(3):
            env.step(plan(env))
        assert env.get_episode_lengths() == [3]
    assert [row[:6] for row in path.read_text().splitlines()[2:]] == ["3.0,3,"]


def append(env):
    with open(env.path, "a") as file:
        file.write(f"{env.stones}\n")


def append_by_pathlib(env):
    with env.path.open(mode="ab") as file:
        file.write(b"%d\n" % env.stones)


@pytest.mark.parametrize("kind", [Noting, HookedNoting])
@pytest.mark.parametrize("note", [append, append_by_pathlib])
def test_a_file_that_each_step_appends_to_gets_only_the_real_moves(kind, note, tmp_path):
    env, real_open = begun(kind(note, path=tmp_path / "log")), builtins.open
    env.step(plan(env))
    assert env.path.read_text() == "4\n" and builtins.open is io.open is real_open


def test_a_file_that_a_copy_opens_for_the_whole_class_still_gets_the_real_moves(tmp_path):
    class Lazy(Nim):
        file = None

        def take(self, count):
            super().take(count)
            Lazy.file = Lazy.file or open(tmp_path / "log", "a")  # noqa: SIM115
            print(self.stones, file=Lazy.file)

    env = begun(Lazy(6))
    env.step(plan(env))
    assert (tmp_path / "log").read_text() == "4\n"


def test_copies_log_nothing(caplog):
    env = begun(Noting(lambda env: logging.getLogger("game").warning("%d left", env.stones)))
    env.step(plan(env))
    assert caplog.messages == ["4 left"]


def test_an_env_that_writes_over_a_file_is_refused_before_it_does(tmp_path):
    (path := tmp_path / "save").write_text("precious")
    with pytest.raises(CopyError, match=r"writes over the file .*save"):
        plan(begun(Noting(lambda env: path.write_text("lost"))))
    assert path.read_text() == "precious"


def test_a_secret_is_found_in_an_env_whose_reset_writes_over_a_file(tmp_path):
    class Dealt(Guess):
        def reset(self, *, seed=None, options=None):
            start = super().reset(seed=seed)
            self.coin = int(self.np_random.integers(2))
            (tmp_path / "log").write_text("begun")
            return start

    env = begun(Dealt(lambda env: env.coin))
    (tmp_path / "log").write_text("precious")
    with pytest.raises(ValueError, match="hidden information"):
        plan(env)
    assert (tmp_path / "log").read_text() == "precious"


@pytest.mark.parametrize("clear", [shutil.rmtree, lambda path: path.rename(path.with_name("old"))])
def test_a_reset_in_an_experiment_clears_no_files_away(tmp_path, clear):
    folder, resets = tmp_path / "last game", []

    class Tidy(Nim):
        note = resets.append

        def reset(self, seed=None, options=None):
            super().reset(seed, options)
            self.note(seed)
            if folder.exists():
                clear(folder)

    env = begun(Tidy(6))
    folder.mkdir()
    (folder / "record").write_text("precious")
    assert plan(env) == 2 and len(resets) > 1
    assert (folder / "record").read_text() == "precious"


def test_other_code_writes_as_ever_during_a_search(tmp_path):
    def policy(env, legal, rng):
        (tmp_path / "policy").write_text("called")
        return legal[0]

    def in_a_thread(env):
        thread = threading.Thread(target=(tmp_path / "thread").write_text, args=["ran"])
        thread.start()
        thread.join()

    make_agent("uct", playouts=3, playout_policy=policy).act(begun(Noting(in_a_thread)))
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == ["called", "ran"]


def test_no_copy_stays_in_the_cache_of_a_method():
    class Cached(Nim):
        @functools.cache  # noqa: B019
        def action_space(self, agent):
            return super().action_space(agent)

        def take(self, count):
            super().take(count)
            assert self.action_space("a") is self.action_space("a")

    env = begun(Cached(6))
    space = env.action_space("a")
    assert plan(env) == 2 and env.action_space("a") is space
    assert Cached.action_space.cache_info().currsize == 2


def test_a_cache_that_the_class_clears_is_not_left_stale():
    class Clearing(Nim):
        @functools.cache  # noqa: B019
        def left(self):
            return self.stones

        def take(self, count):
            super().take(count)
            Clearing.left.cache_clear()
            assert self.left() == self.stones

    assert plan(begun(Clearing(6))) == 2
