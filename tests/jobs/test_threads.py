import threading
import time

import pytest

from mcps_agents.jobs.threads import run_in_threads


@pytest.mark.parametrize("call", ["start", "join"])
@pytest.mark.parametrize("delay", [0, 0.05], ids=["prompt", "late"])
def test_no_thread_works_on_after_ctrl_c_within_a_call_of_threading(call, delay, monkeypatch):
    launched, errors, noted = [], [], []

    class Interrupted(threading.Thread):
        """It runs, but as after a real signal, it denies that."""

        def run(self):
            time.sleep(delay)
            super().run()

        def start(self):
            launched.append(self)
            super().start()
            if call == "start":
                raise KeyboardInterrupt

        def join(self):
            raise KeyboardInterrupt

    def work(number):
        time.sleep(0.02 * number)
        noted.append(number)

    join = threading.Thread.join
    monkeypatch.setattr(threading.Thread, "is_alive", lambda self: False)
    monkeypatch.setattr(threading, "Thread", Interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_in_threads(work, 3, errors)
    so_far = list(noted)
    for thread in launched:
        join(thread)
    assert launched and noted == so_far
