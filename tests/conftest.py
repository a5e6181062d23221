import _thread
import gc
import random
import signal
import threading

import numpy as np
import pytest

# A shell's background job ignores Ctrl-C, and the tests that press it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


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


@pytest.fixture(autouse=True)
def repeatable_entropy(request, monkeypatch):
    """A generator made without a seed gets one from the test's name, so that no test is flaky."""
    stream = random.Random(request.node.nodeid)
    monkeypatch.setattr(np.random.bit_generator, "randbits", stream.getrandbits)
