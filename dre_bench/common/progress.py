"""Showing progress, and how many threads the fits of a command may use."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

# Set around a whole fit, so that they reach a method's folds through whatever wraps it.
THREADS = ContextVar("threads", default=1)
_BAR: ContextVar[Any] = ContextVar("bar", default=None)
_LOG_SECONDS = 60


class _Log:
    """A stream that prints each update of a progress bar on a new line, since a log file cannot redraw one."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)


def progress_bar(title: str, unit: str, total: int, shown: bool) -> Any:
    """Return a tqdm bar. Where the output is no terminal, it prints one line a minute."""
    options: dict[str, Any]
    if sys.stderr.isatty():
        layout = "{desc}: {n}/{total} {unit} |{bar:20}| {elapsed}{postfix}"
        options = {"mininterval": 0.2}
    else:
        layout = "{desc}: {n}/{total} {unit}, {elapsed}{postfix}"
        options = {"file": _Log(), "mininterval": _LOG_SECONDS, "maxinterval": 2 * _LOG_SECONDS, "delay": _LOG_SECONDS}
    return tqdm(total=total, desc=title, unit=unit, bar_format=layout, miniters=0, disable=not shown, **options)


@contextmanager
def fitting_with(threads: int, verbose: bool) -> Iterator[None]:
    """Set how many fits may run at once within this context, and count them on a progress bar if ``verbose``."""
    bar = progress_bar("Fitting", unit="fits", total=0, shown=verbose)
    with bar, _setting(THREADS, threads), _setting(_BAR, bar):
        bar.leave = False
        yield


@contextmanager
def counting(fits: int) -> Iterator[Callable[[], object]]:
    """Add fits to the progress bar's total, and yield the function to call after each.

    Fits nested within these, such as a method's own cross-validation, are not counted.
    """
    bar = _BAR.get()
    if bar is not None:
        bar.total += fits
    with _setting(_BAR, None):
        yield (lambda: None) if bar is None else bar.update


@contextmanager
def _setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
