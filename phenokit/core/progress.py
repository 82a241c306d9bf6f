"""A progress bar for long work."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_DELAY_SECONDS = 0.5


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar on standard error.

    The bar appears only on a terminal or in a notebook, and only once the work has proved slow, so that quick calls
    pay nothing for it.
    """
    started, done = time.monotonic(), 0.0
    show: Callable[[float], None] | None = None
    lock = threading.Lock()

    def advance(amount: float) -> None:
        nonlocal done, show
        with lock:
            done += amount
            if show is None and time.monotonic() - started > _DELAY_SECONDS:
                show = stack.enter_context(_bar(description, total))
            if show is not None:
                show(done)

    with ExitStack() as stack:
        yield advance


@contextmanager
def _bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter)) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda done: bar.update(task, completed=done)
