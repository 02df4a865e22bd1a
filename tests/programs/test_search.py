"""What happens when a back end is wrong, slow, missing or dead."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import planted_programs as planted
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from talweg import Program, cones, solve_cone, solve_lp, solve_qp
from talweg.programs import search
from talweg.programs.apart import run_apart
from talweg.programs.cost import Cost
from talweg.programs.form import Answer
from talweg.programs.refinement import precondition

LIES = {
    "a wrong point": lambda answer: answer._replace(x=answer.x + 1e-3),
    "wrong duals": lambda answer: answer._replace(y=-answer.y),
    "NaN": lambda answer: answer._replace(x=answer.x * np.nan),
    "infeasible": lambda answer: answer._replace(claim="infeasible"),
    "unbounded": lambda answer: answer._replace(claim="unbounded"),
    "nothing": lambda answer: Answer("error"),
}


def corrupt(monkeypatch, name, lie):
    honest = search.METHODS[name]

    def lying(*arguments, **options):
        answer = honest(*arguments, **options)
        return answer if answer.x is None else lie(answer)

    monkeypatch.setitem(search.METHODS, name, lying)


@pytest.mark.parametrize("lie", LIES.values(), ids=LIES)
def test_no_backend_is_believed(lie, monkeypatch):
    program, x = planted.polyhedral(2, False)
    corrupt(monkeypatch, "highs", lie)
    result = Program(**program).solve()
    assert result.status == "optimal" and result.attempts[-1].backend != "highs"
    assert_allclose(result.x, x, atol=1e-8)

    for name in ("piqp", "clarabel", "polish"):
        corrupt(monkeypatch, name, lie)
    for other in (Program(**program).solve(), solve_cone(*planted.conic(0)[0])):
        assert other.status in ("inaccurate", "failed") and not other.success
        assert other.x is None or max(other.residuals) > 1e-6


def test_a_feasible_point_is_not_enough(monkeypatch):
    monkeypatch.setitem(search.METHODS, "highs", lambda *_, **__: Answer("optimal", np.array([3.0]), np.array([-1.0])))
    result = solve_lp([1], [[-1]], [-1], backend="highs")
    assert result.status == "inaccurate" and result.residuals == (0, 0, pytest.approx(2 / 3, rel=0.01))


def test_a_correction_gains_digits():
    (c, A, b, product), x, y = planted.conic(3)
    form = Program(c, A=A, b=b, cones=product, upper=100)._form
    noise = np.random.default_rng(0).normal(scale=1e-3, size=len(x))
    assert abs(c @ (precondition(form, 10, x + noise, y + 1e-3).x - x)) < 1e-3 * abs(c @ noise)


def slow_program(quadratic, n=6000):
    """Its factors fill in, so that every back end needs many seconds."""
    rng = np.random.default_rng(0)
    A = sparse.csr_array((rng.normal(size=20 * n), rng.integers(0, n, (2, 20 * n))), shape=(n, n))
    return Program(rng.normal(size=n), A, np.ones(n), lower=-9, upper=9, H=np.ones(n) if quadratic else None)


slow = pytest.mark.parametrize(("quadratic", "backend"), [(False, None), (True, "piqp"), (True, "clarabel")])


@slow
def test_max_seconds_covers_all_attempts(quadratic, backend):
    result = slow_program(quadratic).solve(0.3, backend=backend)
    assert result.status == "max_seconds" and len(result.attempts) <= 1


def test_a_tall_linear_program_goes_to_an_interior_point_method():
    rng = np.random.default_rng(0)
    X, y, identity = rng.normal(size=(3001, 25)), rng.normal(size=3001), sparse.eye_array(3001)
    c, lower = np.r_[np.zeros(25), np.ones(6002)], np.r_[np.full(25, -np.inf), np.zeros(6002)]
    result = solve_lp(c, A_eq=sparse.hstack([X, identity, -identity]), b_eq=y, lower=lower)
    assert result.success and result.attempts[0].backend == "piqp"
    assert result.fun == pytest.approx(abs(X @ result.x[:25] - y).sum())
    assert result.fun == pytest.approx(y @ result.duals.eq) and abs(X.T @ result.duals.eq).max() < 1e-6


def test_no_time_at_all():
    result = solve_lp([1], lower=0, max_seconds=0)
    assert (result.status, result.x, result.attempts) == ("max_seconds", None, [])
    assert solve_lp([1], lower=0, max_seconds=np.inf).success


@slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
def test_ctrl_c(quadratic, backend):
    program = slow_program(quadratic)
    threads = threading.enumerate()
    timer = threading.Timer(0.5, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            program.solve(60, backend=backend)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert not [thread for thread in threading.enumerate() if thread not in (*threads, timer)]


def test_a_process_of_its_own_gives_the_same_answer(monkeypatch):
    program = Program(**planted.polyhedral(0, True)[0])
    here = program.solve()
    monkeypatch.setattr(Cost, "is_long", lambda self, method, seconds: method == "piqp")
    assert_array_equal(program.solve().x, here.x)


def test_a_dead_process_is_reported():
    with pytest.raises(ChildProcessError, match="exit code 3"):
        run_apart(partial(os._exit, 3), 60)
    with pytest.raises(MemoryError):
        run_apart(partial(bytearray, 2**60), 60)


def test_a_huge_dense_block_is_refused_but_a_sparse_one_is_split():
    cone = cones.Semidefinite(160)
    identity = cone.pack(np.eye(160))[:, None]
    refused = solve_cone([1], identity, cone.pack(np.ones((160, 160))), [cone])
    assert (refused.status, refused.attempts) == ("too_large", [])
    path = np.eye(160, k=1) + np.eye(160, k=-1)
    assert solve_cone([1], identity, cone.pack(path), [cone]).fun == pytest.approx(2 * np.cos(np.pi / 161))


@pytest.mark.parametrize("package", ["highspy", "piqp", "clarabel"])
def test_a_missing_backend_gives_the_install_command(package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=rf'{package}: pip install "talweg\[programs\]"'):
        solve_qp([package == "piqp"], [1], lower=0, x_cones=[cones.SecondOrder(1)] if package == "clarabel" else None)


def test_threads_give_the_serial_results():
    programs = [Program(**planted.polyhedral(seed, seed % 2)[0]) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for program, result in zip(programs, pool.map(Program.solve, programs), strict=True):
            assert_array_equal(result.x, program.solve().x)
