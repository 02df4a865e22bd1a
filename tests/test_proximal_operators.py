"""The value and proximal operator of each penalty, against a formula in NumPy."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from talweg import constraints, penalties

QUICK = settings(max_examples=30, derandomize=True, deadline=None, database=None)
POINTS = st.lists(st.floats(-9, 9) | st.just(0.0), min_size=6, max_size=6).map(np.array)
STEPS = st.floats(0.01, 8)
WEIGHTS = np.array([0, 0.5, 1, 2, 3, 1])
GROUPS = [[0, 3, 5], [1], [2, 4]]


def soft(x, threshold):
    return np.sign(x) * np.maximum(abs(x) - threshold, 0)


def shrink(x, radius):
    length = np.linalg.norm(x)
    return x * (1 - radius / length) if length > radius else 0 * x


def group_norms(x, radii):
    return sum(radius * np.linalg.norm(x[group]) for group, radius in zip(GROUPS, radii, strict=True))


def shrink_groups(x, radii):
    z = np.empty(6)
    for group, radius in zip(GROUPS, radii, strict=True):
        z[group] = shrink(x[group], radius)
    return z


ROOTS, RADII = np.sqrt([3, 1, 2]), np.array([2, 0, 0.5])
CONVEX = {
    "l1": (penalties.L1(0.7), lambda x: 0.7 * abs(x).sum(), lambda x, t: soft(x, 0.7 * t)),
    "weighted l1": (penalties.L1(2, WEIGHTS), lambda x: 2 * WEIGHTS @ abs(x), lambda x, t: soft(x, 2 * t * WEIGHTS)),
    "squared l2": (penalties.SquaredL2(3), lambda x: 1.5 * x @ x, lambda x, t: x / (1 + 3 * t)),
    "elastic net": (
        penalties.ElasticNet(2, 0.25),
        lambda x: 0.5 * abs(x).sum() + 0.75 * x @ x,
        lambda x, t: soft(x, 0.5 * t) / (1 + 1.5 * t),
    ),
    "l2 norm": (penalties.L2Norm(2), lambda x: 2 * np.linalg.norm(x), lambda x, t: shrink(x, 2 * t)),
    "groups": (penalties.GroupLasso(GROUPS), lambda x: group_norms(x, ROOTS), lambda x, t: shrink_groups(x, t * ROOTS)),
    "labelled groups": (
        penalties.GroupLasso(list("abcaca"), 0.5, 2 * RADII),
        lambda x: group_norms(x, RADII),
        lambda x, t: shrink_groups(x, t * RADII),
    ),
    "sparse groups": (
        penalties.SparseGroupLasso(GROUPS, l1_share=0.25),
        lambda x: 0.25 * abs(x).sum() + group_norms(x, 0.75 * ROOTS),
        lambda x, t: shrink_groups(soft(x, 0.25 * t), 0.75 * t * ROOTS),
    ),
}


@pytest.mark.parametrize("name", CONVEX)
@QUICK
@given(POINTS, STEPS)
def test_convex_operators_match_their_formulas(name, x, step):
    penalty, value, prox = CONVEX[name]
    x.flags.writeable = False
    z = penalty.prox(x, step)
    assert_allclose(penalty.value(x), value(x), atol=1e-13)
    assert_allclose(z, prox(x, step), atol=1e-12)
    # (x - z) / step is a subgradient at z.
    for other in z + np.random.default_rng(0).normal(size=(5, 6)) * [[1e-3], [0.1], [0.1], [1], [1]]:
        assert value(other) >= value(z) + (x - z) @ (other - z) / step - 1e-10
    assert_array_equal(penalty.prox(np.asfortranarray(x.reshape(2, 3)), step), z.reshape(2, 3))
    assert_allclose(penalty.prox(x, 0), x, atol=1e-14)


def mcp(x, strength=0.8, gamma=3):
    size = np.minimum(abs(x), gamma * strength)
    return strength * size - size**2 / (2 * gamma)


def scad(x, strength=0.8, gamma=3.7):
    size = np.minimum(abs(x), gamma * strength)
    return strength * size - np.maximum(size - strength, 0) ** 2 / (2 * (gamma - 1))


@pytest.mark.parametrize(("penalty", "terms"), [(penalties.MCP(0.8), mcp), (penalties.SCAD(0.8), scad)])
@QUICK
@given(POINTS, STEPS)
def test_concave_operators_beat_a_fine_grid(penalty, terms, x, step):
    z, grid = penalty.prox(x, step), np.linspace(-9, 9, 3601)[:, None]
    assert_allclose(penalty.value(x), terms(x).sum(), atol=1e-13)
    best = ((grid - x) ** 2 / (2 * step) + terms(grid)).min(axis=0)
    assert ((z - x) ** 2 / (2 * step) + terms(z) <= best + 1e-12).all()


@pytest.mark.parametrize("name", CONVEX)
def test_bad_arguments(name):
    penalty = CONVEX[name][0]
    with pytest.raises(ValueError, match="NaN"):
        penalty.prox(np.full(6, np.nan))
    with pytest.raises(ValueError, match="step"):
        penalty.prox(np.ones(6), -1)
    if "groups" in name or "weighted" in name:
        with pytest.raises(ValueError, match="6 entries"):
            penalty.prox(np.ones(7))


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_large_inputs_take_the_threaded_paths_to_the_same_answer(scale):
    x = np.random.default_rng(0).normal(size=(301, 400))
    length = np.linalg.norm(x)
    for term, expected in [
        (penalties.L1(scale), x - x.clip(-0.5, 0.5)),
        (constraints.Box(-scale, 0), x.clip(-1, 0)),
        (constraints.L2Ball(scale), x / length),
        *[(penalties.L2Norm(scale), x * (1 - 0.5 / length))] * (scale == 1),
    ]:
        assert_allclose(term.prox(scale * x, 0.5) / scale, expected, atol=1e-14)
        assert_allclose(term.prox(scale * x.T, 0.5) / scale, expected.T, atol=1e-14)
        with pytest.raises(ValueError, match="x contains NaN"):
            term.prox(np.append(x, np.nan))


def test_an_operator_that_has_run_can_be_changed_copied_and_shared():
    ball, points = constraints.L1Ball(1.0), np.random.default_rng(0).normal(size=(40, 3000))
    alone = [ball.project(x) for x in points]
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(list(pool.map(ball.project, points)), alone)
    assert np.array_equal(pickle.loads(pickle.dumps(ball)).project(points[0]), alone[0])
    ball.radius = 2.0
    assert abs(ball.project(points[0])).sum() == pytest.approx(2)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
@pytest.mark.parametrize("labels", [[0, 0, 1, 1, 2, 2], [0, 1, 2, 0, 1, 2], [0, 0, 0, 1, 1, 2], [0] * 6])
def test_groups_of_any_layout_in_any_units(labels, scale):
    x, labels = np.array([3.0, -4, 0.1, 0.2, 0, 0]), np.array(labels)
    expected = np.empty(6)
    for label in set(labels):
        expected[labels == label] = shrink(x[labels == label], 0.5 * np.sqrt(np.sum(labels == label)))
    assert_allclose(penalties.GroupLasso(labels, scale).prox(scale * x, 0.5) / scale, expected, rtol=1e-13)
