"""A function that is run in isolation gives its result, and leaves no other trace."""

import ctypes
import itertools
import logging
import multiprocessing
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from pettingzoo.classic.connect_four import connect_four

from mcps_adapters.isolation import Attempt, Unfinished, attempts, isolated, process

needs_fork = pytest.mark.skipif(not process.FORKS, reason="only a fork inherits anything")
LIMIT = 30


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(params=["fork", "new interpreter"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(process, "FORKS", process.FORKS and request.param == "fork")


def test_files_stay_as_they_were_while_the_function_sees_its_own_writes(tmp_path, either_way):
    (tmp_path / "old").mkdir()
    for name in "kept", "table", "gone", "moved", "old/inner":
        (tmp_path / name).write_text("real")
    env, log, lock = connect_four.env(), (tmp_path / "log").open("w"), threading.Lock()
    env.reset()
    env.step(3)
    before = contents(tmp_path)

    def vandal():
        with (tmp_path / "kept").open("a") as file, lock:
            file.write(" and more")
        np.savetxt(tmp_path / "table", [1.0])
        os.makedirs(tmp_path / "new" / "deep")
        (tmp_path / "new" / "deep" / "file").write_text("new")
        (tmp_path / "gone").unlink()
        os.rename(tmp_path / "moved", tmp_path / "there")
        for _ in range(2):
            shutil.rmtree(tmp_path / "old")
            assert not (tmp_path / "gone").exists() and not (tmp_path / "old" / "inner").exists()
            os.makedirs(tmp_path / "old")
            (tmp_path / "old" / "inner").write_text("new")
        print("row", file=log, flush=True)
        with sqlite3.connect(tmp_path / "base") as connection:
            connection.execute("CREATE TABLE games (score)")
            connection.execute("INSERT INTO games VALUES (1)")
        read = [(tmp_path / name).read_text() for name in ("kept", "there", "new/deep/file")]
        return read, tempfile.mkdtemp(), env.agent_selection, attempts()

    read, temporary, mover, tried = isolated(vandal, LIMIT)
    log.close()
    assert read == ["real and more", "real", "new"] and mover == "player_1"
    assert contents(tmp_path) == before and not os.path.exists(temporary)
    assert {Attempt("write", str(tmp_path / name)) for name in ("kept", "table", "base")} < {*tried}
    assert Attempt("remove", str(tmp_path / "gone")) in tried


@needs_fork
def test_what_a_fork_inherits_stays_as_it_was(tmp_path, capfd):
    (tmp_path / "levels").write_bytes(b"abcdef")
    levels, log = (tmp_path / "levels").open("rb", buffering=0), (tmp_path / "log").open("w")
    log.write("buffered")
    mapped = np.memmap(tmp_path / "map", np.uint8, "w+", shape=8)
    mapped[0], shared, counter = 5, multiprocessing.RawValue("i", 1), itertools.count()
    connection = sqlite3.connect(tmp_path / "base")
    connection.execute("CREATE TABLE games (score)")
    connection.execute("INSERT INTO games VALUES (1)")  # which is not yet committed
    levels.read(1)

    def vandal():
        seen = levels.read(2), int(mapped[0]), shared.value, next(counter)
        mapped[:], shared.value = 9, 9
        log.close()
        print("noise")
        logging.getLogger().handlers.clear()
        connection.execute("INSERT INTO games VALUES (2)")
        connection.commit()
        return seen, connection.execute("SELECT * FROM games").fetchall(), attempts()

    seen, rows, tried = isolated(vandal, LIMIT)
    assert seen == (b"bc", 5, 1, 0) and rows == [(1,)]
    assert {each.target for each in tried} == {log.name, "<stdout>", "the SQLite table games"}
    assert (levels.read(), mapped.sum(), shared.value, next(counter)) == (b"bcdef", 5, 1, 0)
    connection.commit()
    assert connection.execute("SELECT * FROM games").fetchall() == [(1,)]
    for each in log, levels, connection:
        each.close()
    assert Path(log.name).read_text() == "buffered" and capfd.readouterr() == ("", "")


@needs_fork
def test_native_code_cannot_write_either(tmp_path):
    libc, path = ctypes.CDLL(None), tmp_path / "picture"
    if libc.syscall(444, None, ctypes.c_long(0), ctypes.c_long(1)) < 3:
        pytest.skip("this kernel lacks Landlock")
    path.write_text("real")
    results = isolated(lambda: (libc.fopen(bytes(path), b"w"), libc.unlink(bytes(path))), LIMIT)
    assert results == (0, -1) and path.read_text() == "real"


@needs_fork
def test_no_server_is_reached_and_no_program_is_started(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address, (ours, theirs) = server.getsockname(), socket.socketpair()

        def vandal():
            for act in (
                lambda: socket.socket().connect(address),
                lambda: subprocess.run([sys.executable, "-c", f"open('{tmp_path}/x', 'w')"]),
                lambda: theirs.send(b"move"),
            ):
                with pytest.raises(OSError):
                    act()
            return attempts()

        stopped = [Attempt("connect", str(address), True), Attempt("start", sys.executable, True)]
        assert isolated(vandal, LIMIT) == stopped
        with ours, theirs:
            for end, take in (server, server.accept), (ours, lambda: ours.recv(1)):
                end.setblocking(False)
                with pytest.raises(BlockingIOError):
                    take()
    assert not contents(tmp_path)


@needs_fork
@pytest.mark.parametrize(
    ("function", "seconds", "reason"),
    [
        (lambda: 1 / 0, LIMIT, "it raised ZeroDivisionError"),
        (sys.exit, LIMIT, "it raised SystemExit"),
        (lambda: ctypes.string_at(0), LIMIT, "its process died"),
        (lambda: time.sleep(60), 0.2, "it took over 0.2 s"),
    ],
)
def test_a_failure_is_named_and_leaves_no_process(function, seconds, reason):
    before = psutil.Process().children()
    with pytest.raises(Unfinished, match=reason):
        isolated(function, seconds)
    assert psutil.Process().children() == before


@needs_fork
def test_an_interrupt_ends_the_process(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    before = psutil.Process().children()
    monkeypatch.setattr(process, "_wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        isolated(lambda: time.sleep(60), LIMIT)
    assert psutil.Process().children() == before
