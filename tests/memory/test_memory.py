"""Leaks and the end of memory. Each needs a process of its own, so the work is in the scripts beside this file."""

import ctypes
import io
import platform
import threading
from pathlib import Path

import numpy as np
import pytest

import talweg

if platform.libc_ver()[0] != "glibc":
    pytest.skip("measures and limits glibc's heap", allow_module_level=True)

HERE, libc = Path(__file__).parent, ctypes.CDLL(None)


@pytest.mark.skipif(not hasattr(libc, "mallinfo2"), reason="needs glibc 2.33")
def test_a_thousand_fits_leak_nothing(run_python):
    output = run_python(HERE / "leaking.py", PYTHONMALLOC="malloc")
    in_fits, in_interruptions, stops_in_cython = np.loadtxt(output.splitlines(), unpack=True)
    assert stops_in_cython.sum() >= 5
    # A leak shows in every quarter, a growing cache only in some. One lost block a fit would take 250 * 32 bytes.
    assert in_fits.min() < 8000, in_fits
    # Cython keeps a code object for each line that a traceback has met. Losing a vector each time would take 72 kB.
    assert in_interruptions.min() < 16_000, in_interruptions


@pytest.mark.skipif(hasattr(libc, "__asan_init"), reason="AddressSanitizer reserves its address space in advance")
def test_running_out_of_memory_is_a_memory_error(run_python):
    # With these settings, what is freed goes back to the system, and so counts against the limit when next asked for.
    output = run_python(HERE / "starving.py", MALLOC_MMAP_THRESHOLD_="16384", MALLOC_ARENA_MAX="1")
    refusals = dict(map(str.split, output.splitlines()))
    assert refusals and "0" not in refusals.values(), refusals


def test_no_room_for_a_thread_is_a_memory_error():
    usual = threading.stack_size(2**60)
    try:
        with pytest.raises(MemoryError, match="n_threads=1"):
            talweg.io.read_libsvm(io.BytesIO(b"1 1:2\n" * 200_000), n_threads=2)
    finally:
        threading.stack_size(usual)
