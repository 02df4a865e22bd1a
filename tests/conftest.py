import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="session", autouse=True)
def serial_blas():
    """The references make many small products, and BLAS's idle threads would spin against talweg's."""
    with threadpool_limits(1, user_api="blas"):
        yield


@pytest.fixture(scope="session", autouse=True)
def heeded_ctrl_c():
    """A shell starts its background jobs with Ctrl-C ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def run_python(tmp_path):
    """Runs a new interpreter outside the checkout, which can import the tests' helpers, and returns its output."""

    def run(*arguments, **variables):
        environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent), **variables}
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run
