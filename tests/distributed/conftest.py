import logging

import dask
import pytest


@pytest.fixture(autouse=True)
def one_thread():
    """What a test does not give to the cluster runs here, which is quickest for small blocks."""
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def rounds(caplog):
    """Returns the rounds so far: each one's task, bytes sent and bytes received."""
    caplog.set_level(logging.DEBUG, "talweg.distributed")
    return lambda: [record.args[:3] for record in caplog.records if record.name == "talweg.distributed"]
