"""Progress bars, and slow imports that are safe to interrupt. It needs no library to be loaded."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


def bar(total: int | None, label: str, progress: bool = True, **look: Any) -> Any:
    """A context manager with `update(n)`. Given an `iterable=`, it can be looped over instead.

    It appears once work has taken a second, if someone is watching in a terminal or a notebook.
    COOKBOOK_PROGRESS=0 or 1 overrules that.
    """
    from tqdm import tqdm

    watched = _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())
    wanted = progress and os.environ.get("COOKBOOK_PROGRESS", str(int(watched))) != "0"
    look = {"delay": 1, "file": sys.stdout if _in_notebook() else None} | look  # its stderr is red
    return tqdm(total=total, desc=label, leave=False, disable=not wanted, **look)


@contextmanager
def uncollected() -> Iterator[None]:
    """Imports and compilers make millions of objects, and searching those for cycles again and
    again takes a quarter of their time."""
    was = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # Thawed objects join the oldest generation unsearched. Python itself freezes a few hundred,
        # and any more were frozen by the user.
        if gc.get_count()[0] > 100_000 and gc.get_freeze_count() < 1000:
            gc.freeze()
            gc.unfreeze()
        if was:
            gc.enable()


@contextmanager
def undisturbed() -> Iterator[None]:
    """In a notebook, a first interrupt waits until the end. A library that is left half imported,
    or a function half compiled, stays broken until the kernel is restarted."""
    if not _in_notebook() or threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupts: list[Any] = []
    usual = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, lambda *call: interrupts.append(signal.signal(call[0], usual)))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if interrupts:
        signal.raise_signal(signal.SIGINT)


def notice(text: str, progress: bool = True) -> Any:
    return bar(None, text, progress, delay=0, bar_format="{desc}")


def load(what: str, *modules: str) -> None:
    """In a notebook, import these ahead of their use, and say so."""
    if _in_notebook() and (missing := [name for name in modules if name not in sys.modules]):
        with undisturbed(), uncollected(), notice(f"Loading {what}; later calls skip this"):
            for name in missing:
                import_module(name)


def load_samplers() -> None:
    load("PyMC and ArviZ", "pymc", "nutpie", "arviz", "numba")


def _in_notebook() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return hasattr(shell, "kernel")
