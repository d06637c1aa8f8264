"""The caller's side: getting a fresh process for a model's code, calling into it, and noticing its end."""

import atexit
import logging
import os
import signal
import socket
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from bench.errors import BenchError
from bench.isolation.launcher import SIGNALLED
from bench.isolation.messages import Call, Channel, Logged, Outcome, Progress, Release, Start
from bench.isolation.serving import Callee

Reporter = Callable[..., None]
_BOOT = (
    "import sys; sys.path[:] = sys.argv[3:]; from bench.isolation.launcher import main; main(*map(int, sys.argv[1:3]))"
)
_SECONDS_TO_END = 10


class ProcessEnded(BenchError):
    """A model's code exited or crashed."""


class ProcessKilled(ProcessEnded):
    """The process was killed from outside."""


class ModelTraceback(Exception):
    """Where a failure arose, as text, for `bench --debug`."""


class Host(ABC):
    """A place where a model's code runs. Its failures are raised as `BenchError`."""

    @abstractmethod
    def _answer(self, call: Call, progress: Reporter | None) -> Outcome: ...

    def _value(self, call: Call, progress: Reporter | None = None) -> Any:
        outcome = self._answer(call, progress)
        if outcome.failure is not None:
            kind = ProcessEnded if outcome.exited else BenchError
            raise kind(outcome.failure) from ModelTraceback(outcome.traceback)
        return outcome.value

    def call[Value](self, function: Callable[..., Value], *arguments: Any, progress: Reporter | None = None) -> Value:
        """The function's result. With `progress`, it gets a keyword of that name that reports back here."""
        value: Value = self._value(Call(function, arguments, reports_progress=progress is not None), progress)
        return value

    def hold(self, factory: Callable[..., object], *arguments: Any) -> None:
        """Make an object there, which later calls get as their first argument."""
        self._value(Call(factory, arguments, holds=True))


class _Here(Host):
    """The caller's own process, for classes that exist only in it. What can be put back afterwards is."""

    def __init__(self, tidy: bool) -> None:
        self._callee, self._tidy = Callee(), tidy

    def _answer(self, call: Call, progress: Reporter | None) -> Outcome:
        if self._tidy:
            return self._callee.answer(call, progress)
        with patch.dict(os.environ), patch.object(sys, "path", list(sys.path)), chdir(Path.cwd()):
            return self._callee.answer(call, progress)


def _environment() -> dict[str, str]:
    """Libraries read it when they are imported, so a launcher serves one environment. Pytest names each test in it."""
    return {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}


class _Launcher(Host):
    """A launcher, and through it the one process that it has started."""

    libraries: tuple[str, ...] = ()

    def __init__(self) -> None:
        self.environment = _environment()
        (ours, theirs), (self._lifeline, their_lifeline) = socket.socketpair(), socket.socketpair()
        with theirs, their_lifeline:
            numbers = [theirs.fileno(), their_lifeline.fileno()]
            handing_over: dict[str, Any] = {"pass_fds": numbers}
            if sys.platform == "win32":
                theirs.set_inheritable(True)
                their_lifeline.set_inheritable(True)
                handing_over = {"close_fds": False}
            command = [sys.executable, "-c", _BOOT, *map(str, numbers), *map(str, sys.path)]
            self.process = subprocess.Popen(command, env=self.environment, **handing_over)
        self.channel = Channel(ours)

    def start(self) -> None:
        self._send(Start(str(Path.cwd()), list(sys.path), list(self.libraries)))
        self._receive()

    def _answer(self, call: Call, progress: Reporter | None) -> Outcome:
        self._send(call)
        while not isinstance(message := self._receive(), Outcome):
            if isinstance(message, Logged):
                logging.getLogger(message.logger).log(message.level, "%s", message.text)
            elif isinstance(message, Progress) and progress:
                progress(*message.values)
        self.libraries = tuple(dict.fromkeys(self.libraries + message.libraries))
        return message

    def _send(self, message: Start | Call) -> None:
        with suppress(ConnectionError):  # receiving will tell why it has gone
            self.channel.send(message)

    def _receive(self) -> Any:
        try:
            return self.channel.receive()
        except EOFError:
            raise _ending(self.process.wait()) from None

    def release(self, abruptly: bool) -> bool:
        """End the process, and say whether the launcher can start another."""
        try:
            self.channel.send(Release(abruptly))
            self.channel.link.settimeout(_SECONDS_TO_END)  # a model may leave a thread that never ends
            self.channel.receive()
            self.channel.link.settimeout(None)
        except EOFError:  # it did the job itself, and may still be closing files
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_SECONDS_TO_END)
            return False
        except OSError:
            return False
        return True

    def kill(self) -> None:
        if self.process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for descendant in psutil.Process(self.process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        descendant.kill()
            self.process.kill()
            self.process.wait()
        self.channel.close()
        self._lifeline.close()


def _ending(status: int) -> ProcessEnded:
    number = -status if status < 0 else status - SIGNALLED
    names = {member.value: member.name for member in signal.Signals}
    if names.get(number) == "SIGKILL":
        return ProcessKilled("Its process was killed, most likely because memory ran out. Lower batch_size or history.")
    if number in names:
        return ProcessEnded(f"Its process crashed with {names[number]}. PYTHONFAULTHANDLER=1 shows where.")
    return ProcessEnded(f"Its code ended the process, with status {status}.")


_idle: list[_Launcher] = []


@atexit.register
def _end_idle() -> None:
    while _idle:
        _idle.pop().kill()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _launcher() -> _Launcher:
    with suppress(IndexError):
        while True:
            launcher = _idle.pop()
            if launcher.process.poll() is None and launcher.environment == _environment():
                return launcher
            launcher.kill()
    return _Launcher()


@contextmanager
def hosting(in_caller: bool = False, tidy: bool = False) -> Iterator[Host]:
    """A fresh process that ends with the block, or with `in_caller` this one. `tidy` code leaves nothing behind."""
    if in_caller:
        yield _Here(tidy)
        return
    launcher, between_calls = _launcher(), False
    try:
        launcher.start()
        yield launcher
        between_calls = True
    except BenchError as error:
        between_calls = isinstance(error.__cause__, ModelTraceback)
        raise
    finally:
        if between_calls and launcher.release(abruptly=tidy):
            _idle.append(launcher)
        else:
            launcher.kill()
