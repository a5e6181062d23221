import random
import signal

import numpy as np
import pytest

# A shell's background job ignores Ctrl-C, and the tests that press it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def repeatable_entropy(request, monkeypatch):
    """A generator made without a seed gets one from the test's name, so that no test is flaky."""
    stream = random.Random(request.node.nodeid)
    monkeypatch.setattr(np.random.bit_generator, "randbits", stream.getrandbits)
