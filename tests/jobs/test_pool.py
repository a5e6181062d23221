import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcps_agents.jobs.pool import JobsLost, Pool


def test_jobs_start_before_their_results_are_asked_for():
    begun = threading.Event()
    with ThreadPoolExecutor(1) as threads, Pool(1, threads) as pool:
        results = pool.map(lambda job: begun.set() or job, [7])
        assert begun.wait(30)
        assert list(results) == [7]


def test_jobs_are_read_only_as_workers_need_them():
    jobs = itertools.count()
    with ThreadPoolExecutor(3) as threads, Pool(3, threads) as pool:
        assert len(set(itertools.islice(pool.map(abs, jobs), 10))) == 10
    assert next(jobs) <= 10 + 2 * 3


def test_results_from_before_an_error_count_and_no_job_starts_after_it():
    def count_to(number):
        yield from range(number)
        raise KeyError("no more")

    found, jobs = [], itertools.count(3)
    with ThreadPoolExecutor(1) as threads, Pool(1, threads) as pool, pytest.raises(KeyError):
        found.extend(pool.flat_map(count_to, jobs))
    assert found in ([0, 1, 2], [0, 1, 2, 0, 1, 2, 3]) and next(jobs) == 5


def test_our_processes_survive_a_death_and_an_error_that_cannot_be_unpickled():
    class Picky(Exception):
        def __init__(self, code, text):
            super().__init__(f"{code}: {text}")

    def fail(job):
        raise Picky(job, "no layer")

    def die_at_two(job):
        return os._exit(1) if job == 2 else job

    with Pool(1) as pool:
        assert sorted(pool.map(die_at_two, range(6), if_lost=abs)) == list(range(6))
        with pytest.raises(JobsLost):
            list(pool.map(die_at_two, [2]))
        with pytest.raises(RuntimeError, match="7: no layer"):
            list(pool.map(fail, [7]))


@pytest.mark.parametrize("options", [{"workers": -1}, {"workers": 10**5}, {"executor": 2}])
def test_bad_options_are_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        Pool(**options)
