"""Work that goes on beside the page."""

import logging
import signal
import threading
import traceback
from typing import TypeVar

from .errors import SafeMessageError

_log = logging.getLogger(__name__)
_Self = TypeVar("_Self", bound="Worker")


class Worker:
    """Does a round of `work` when woken and every `pause_seconds`, inside a `with` block."""

    activity: str
    pause_seconds = 2.0

    def __init__(self) -> None:
        self.problem = ""  # why the last round failed
        self.stopping = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name=self.activity, daemon=True)

    def work(self) -> None:
        raise NotImplementedError

    def __enter__(self: _Self) -> _Self:
        self._thread.start()
        return self

    def wake(self) -> None:
        self._wake.set()

    def __exit__(self, *_: object) -> None:
        self.stopping = True
        self._wake.set()
        self._thread.join()

    def _run(self) -> None:
        while not self.stopping:
            self._wake.clear()
            try:
                self.work()
                self.problem = ""
            except Exception as error:  # a dead thread would look like a quiet day
                problem = explain(error)
                if problem != self.problem:
                    _log.error("%s is paused. %s", self.activity, problem)
                self.problem = problem
            self._wake.wait(self.pause_seconds)


def stop_tidily_on_signals() -> None:
    """As on Ctrl-C, so that `with` blocks end. What nohup ignores stays ignored."""
    for number in filter(None, (signal.SIGTERM, getattr(signal, "SIGHUP", None))):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


def explain(error: Exception) -> str:
    """Fit for a log: the message of another library's error can quote a patient's details."""
    if isinstance(error, SafeMessageError):
        return str(error)
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return f"An unexpected {type(error).__name__} at {frame.f_globals['__name__']}:{line}."
