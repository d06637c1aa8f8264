"""A clean process that forks one process per job, so that no job pays for importing torch again.

It only ever imports libraries. Forking the caller itself would not be safe: it may have threads or a GPU in use.
"""

import gc
import importlib
import multiprocessing.context
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn
from unittest.mock import patch

from bench.isolation.messages import RELEASED, Channel, Ready, Start
from bench.isolation.serving import serve

FORKS = sys.platform == "linux"
"""Elsewhere forking is unsafe or missing, so a launcher serves one job itself and ends."""
SIGNALLED = 128
"""Added to a signal's number to make an exit status, as a shell does."""


def _preload(modules: list[str]) -> None:
    # Asking CUDA itself whether there is a GPU would make it unusable in every fork.
    with patch.dict(os.environ, PYTORCH_NVML_BASED_CUDA_CHECK="1"):
        for name in modules:
            with suppress(Exception):  # the job that needs it will say what is wrong
                importlib.import_module(name)
    gc.freeze()  # collections in a fork would copy every page that these objects lie on


def _let_models_fork() -> None:
    """Python's own default starts workers that cannot import a model's file, and so cannot run its functions.

    `set_start_method` works only once, and is left for the model.
    """
    defaults: Any = multiprocessing.context._default_context
    defaults._default_context = multiprocessing.get_context("fork")


def _holds_a_gpu() -> bool:
    """Some libraries start the driver as they are imported, whatever we ask. A fork could then not use the GPU."""
    opened = (os.path.realpath(file) for file in Path("/proc/self/fd").glob("*"))
    return any(file.endswith(("/nvidia-uvm", "/kfd")) for file in opened)


def _reseed() -> None:
    """Forks inherit the state of the global generators, so unseeded models would agree by accident."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


def _become_job(channel: Channel, lifeline: socket.socket) -> NoReturn:
    importlib.invalidate_caches()
    _reseed()
    with suppress(EOFError, ConnectionError):
        if serve(channel, lifeline).abruptly:
            os._exit(RELEASED)
    gc.unfreeze()  # triton, which torch imports, prints pages about leaks if its objects are never collected
    sys.exit(RELEASED)


def main(channel_number: int, lifeline_number: int) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to answer
    channel, lifeline = Channel(socket.socket(fileno=channel_number)), socket.socket(fileno=lifeline_number)
    lifeline.set_inheritable(False)
    if FORKS:
        _let_models_fork()
    _preload(["bench.execution.worker"])
    while True:
        try:
            start: Start = channel.receive()
        except EOFError:
            os._exit(0)
        os.chdir(start.folder)
        if FORKS:
            _preload(start.preload)
        if not FORKS or _holds_a_gpu() or (job := os.fork()) == 0:
            sys.path[:] = start.search_path
            _become_job(channel, lifeline)
        status = os.waitstatus_to_exitcode(os.waitpid(job, 0)[1])
        with suppress(OSError):
            if status == RELEASED:
                channel.send(Ready())
                continue
            channel.link.shutdown(socket.SHUT_RDWR)  # the job's own children may still hold it open
        os._exit(SIGNALLED - status if status < 0 else status)
