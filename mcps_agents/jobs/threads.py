"""Running one job in several threads, of which none works on after the call."""

import functools
import threading
from collections.abc import Callable
from typing import TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., object])


def run_in_threads(
    work: Callable[[int], object],
    count: int,
    errors: list[BaseException],
    on_error: Callable[[], object] = lambda: None,
) -> None:
    """Call `work(number)` in `count` threads, this one included, and raise the first error.

    `work` must return soon after anything is put in `errors`, as Ctrl-C is.
    """
    # Ctrl-C within a thread's `start` or `join` leaves it unknown whether that thread runs. So each
    # holds a lock while it works, and one that comes after an error does nothing.
    at_work = [threading.Lock() for _ in range(1, count)]

    def guarded(number: int) -> None:
        try:
            work(number)
        except BaseException as error:
            errors.append(error)
            on_error()

    def in_thread(number: int) -> None:
        with at_work[number - 1]:
            if not errors:
                guarded(number)

    threads = [threading.Thread(target=in_thread, args=(number,)) for number in range(1, count)]
    try:
        for thread in threads:
            thread.start()
        guarded(0)
        for thread in threads:
            thread.join()
    except BaseException as error:
        errors.insert(0, error)
        on_error()
        for lock in at_work:
            with lock:
                pass
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
    if errors:
        raise errors[0]


def one_at_a_time(when_busy: str) -> Callable[[Method], Method]:
    """Refuse a call while another such method of the same object is running.

    Two calls at once would share arrays that compiled code indexes without checks.
    """

    def guard(method: Method) -> Method:
        @functools.wraps(method)
        def guarded(owner: object, *arguments: object, **options: object) -> object:
            calls, call = vars(owner).setdefault("_calls", []), object()
            try:  # with a lock, Ctrl-C could come just after it was taken, and leave it held
                calls.append(call)
                if calls[0] is not call:
                    raise RuntimeError(when_busy)
                return method(owner, *arguments, **options)
            finally:
                calls.remove(call)

        return cast(Method, guarded)

    return guard
