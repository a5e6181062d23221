"""Running one job in several threads, of which none outlives the call."""

import threading
from collections.abc import Callable


def run_together(
    work: Callable[[int], object],
    count: int,
    errors: list[BaseException],
    on_error: Callable[[], object] = lambda: None,
) -> None:
    """Call `work(number)` in `count` threads, this one included, and raise the first error.

    `work` must return soon after anything is put in `errors`, as Ctrl-C is.
    """

    def guarded(number: int) -> None:
        try:
            work(number)
        except BaseException as error:
            errors.append(error)
            on_error()

    threads = [threading.Thread(target=guarded, args=(number,)) for number in range(1, count)]
    try:
        for thread in threads:
            thread.start()
        guarded(0)
        for thread in threads:
            thread.join()
    except BaseException as error:
        errors.insert(0, error)
        on_error()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
    if errors:
        raise errors[0]
