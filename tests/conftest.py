import random

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def repeatable_entropy(request, monkeypatch):
    """A generator made without a seed gets one from the test's name, so that no test is flaky."""
    stream = random.Random(request.node.nodeid)
    monkeypatch.setattr(np.random.bit_generator, "randbits", stream.getrandbits)
