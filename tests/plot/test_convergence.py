import pytest
from numpy.testing import assert_array_equal
from scipy.optimize import rosen, rosen_der

from talweg import minimize, plot

figure = pytest.importorskip("matplotlib.figure")
RESULTS = [minimize(rosen, [-1.2, 1], rosen_der, method=method) for method in ("lbfgs", "newton")]


def test_a_line_for_each_result():
    ax = plot.convergence(RESULTS, x="nfev", minimum=-1, ax=figure.Figure().subplots())
    assert [line.get_label() for line in ax.lines] == ["lbfgs", "newton"] and ax.get_yscale() == "log"
    assert_array_equal(ax.lines[1].get_data(), [RESULTS[1].history.nfev, RESULTS[1].history.fun + 1])


def test_labels_and_a_single_result():
    ax = plot.convergence({"mine": RESULTS[0]}, y="residual", ax=figure.Figure().subplots())
    plot.convergence(RESULTS[1], ax=ax)
    assert [line.get_label() for line in ax.lines] == ["mine", "newton"]
    assert_array_equal(ax.lines[0].get_ydata(), RESULTS[0].history.residual)


@pytest.mark.parametrize("options", [{"results": []}, {"results": [1]}, {"x": "time"}, {"y": "x"}])
def test_bad_input(options):
    with pytest.raises(ValueError, match="must"):
        plot.convergence(**{"results": RESULTS} | options)
