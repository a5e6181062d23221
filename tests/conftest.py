import _thread
import gc
import os
import random
import re
import signal
import threading

import numpy as np
import pytest

from mcps_adapters.hidden.trials import experiment, verdicts
from mcps_agents.learning.ntuples import survey

# A shell's background job ignores Ctrl-C, and the tests that press it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Compiling leaves millions of live objects, which each full collection would walk through again.
gc.set_threshold(50_000)


def fail_if_skipped(report):
    """CI installs all that the tests need, so a skip there is a test that went unused."""
    if os.environ.get("MCPS_NO_SKIPS") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"No test may skip. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


@pytest.fixture
def press_ctrl_c():
    """A function that presses Ctrl-C once, after some seconds, and returns its timer.

    Python drops an interrupt that lands in a finalizer, and what numba compiled in earlier tests
    leaves thousands of those. So no garbage is collected meanwhile.
    """

    def press(seconds):
        timer = threading.Timer(seconds, _thread.interrupt_main)
        timer.start()
        return timer

    gc.disable()
    yield press
    gc.enable()


_OF_OPEN_ENVS = re.compile(
    r"tests/(arena/|web/|rl/|envs/|search/(?!test_information_sets|test_processes)"
    r"|learning/test_(learn|ntuples|any_env)\.py::(?!test_a_game_that_it_cannot)"
    r"|adapters/test_(actions|boards|caches|copying|cut_off|games|mistakes|native_state"
    r"|own_compiled_game|ports|replaying|shared_env|strong|twins)\.py"
    r"|adapters/test_routes.py::test_changed_(rewards|actions)"
    r"|adapters/test_cheating.py::test_(the_dice_are.*Hooks|an_agent_inside))"
)
_OF_THE_EXPERIMENT = re.compile(
    r"tests/adapters/test_(secrets|repeated_facts|named|cards|other_packages)\.py"
)


@pytest.fixture(autouse=True)
def no_needless_experiment(request, monkeypatch):
    """Looking for secrets takes a second for each kind of env. These tests are of other things.

    Of the rest, those that are not about the experiment itself have only plain secrets.
    """
    if _OF_OPEN_ENVS.match(request.node.nodeid):
        monkeypatch.setattr(verdicts, "of_copies", lambda env, cover: verdicts.Verdict())
    elif not _OF_THE_EXPERIMENT.match(request.node.nodeid):
        monkeypatch.setattr(experiment, "SECONDS", 0.25)


@pytest.fixture(autouse=True)
def short_surveys(request, monkeypatch):
    """These tests' games are small, so a few random games show all that a first model needs."""
    if request.path.name in ("test_any_env.py", "test_best_first.py"):
        monkeypatch.setattr(survey, "_SECONDS", 0.4)


@pytest.fixture(autouse=True)
def repeatable_entropy(request, monkeypatch):
    """A generator made without a seed gets one from the test's name, so that no test is flaky."""
    stream = random.Random(request.node.nodeid)
    monkeypatch.setattr(np.random.bit_generator, "randbits", stream.getrandbits)
