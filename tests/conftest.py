import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def run_python(tmp_path):
    """Runs a new interpreter outside the checkout, which can import the tests' helpers, and returns its output."""

    def run(*arguments, **variables):
        environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent), **variables}
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run
