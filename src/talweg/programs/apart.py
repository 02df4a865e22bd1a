"""Running native calls so that a deadline or Ctrl-C can end them."""

import os
import pickle
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

Value = TypeVar("Value")


def interruptibly(run: Callable[[], Value], stop: Callable[[], object]) -> Value:
    """Runs on another thread, so that this one sees Ctrl-C."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run)
        try:
            return future.result()
        finally:
            stop()


def run_apart(call: Callable[[], Value], seconds: float) -> Value:
    """Runs in a process of its own, whose crash does no harm.

    Raises TimeoutError after `seconds`, and MemoryError or ChildProcessError if the process dies.
    """
    if not sys.executable or getattr(sys, "frozen", False):  # there is no interpreter to start
        return call()
    # Not a fork, which can hang beside threads; and not multiprocessing, which would run the user's script again.
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment) as process:
        try:
            talk = partial(process.communicate, pickle.dumps(call), seconds if seconds < 1e6 else None)
            output, errors = interruptibly(talk, process.kill)
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
    if process.returncode:
        complaint = errors.decode(errors="replace").strip()
        last_words = complaint.rpartition("\n")[2]
        is_memory = re.search("memory|bad_alloc", complaint, re.IGNORECASE) or process.returncode == -9  # killed
        raise (MemoryError if is_memory else ChildProcessError)(f"exit code {process.returncode}: {last_words}")
    return pickle.loads(output)  # type: ignore[no-any-return]


def serve() -> None:
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)  # what native code prints must not mix with the result
        pickle.dump(pickle.load(sys.stdin.buffer)(), output)
