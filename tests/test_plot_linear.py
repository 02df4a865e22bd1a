"""The plots of paths and of cross-validation draw the numbers that they claim to."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from problems import dense

from talweg import LinearClassifierCV, LinearRegressor, LinearRegressorCV, fit_path, plot


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()


def named_lines(ax):
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    return dict(zip(texts, ax.lines[-len(texts) :], strict=True))


def test_the_largest_coefficients_are_named_and_the_rest_are_grey(ax):
    X, y = dense()
    names = ["_a", *"bcdefgh"]
    path = fit_path(pd.DataFrame(X, columns=names), y, alphas=[0.01, 0, 0.3])
    lines, coefs = named_lines(plot.coefficient_path(path, top=3, ax=ax)), path.coefs.toarray()[[2, 0, 1]]
    assert set(lines) == {names[j] for j in abs(coefs).max(axis=0).argsort()[-3:]}
    for name, line in lines.items():
        assert_array_equal(line.get_xydata().T, [[0.3, 0.01, 0], coefs[:, names.index(name)]])
    assert np.isnan(ax.lines[0].get_ydata()).sum() == 5


def test_path_of_one_class(ax):
    path = fit_path(dense()[0], np.resize([*"abc"], 60), loss="logistic", alphas=4, min_ratio=0.2)
    for name, line in named_lines(plot.coefficient_path(path, of_class="b", ax=ax)).items():
        assert_array_equal(line.get_ydata(), path.coefs.toarray().reshape(4, 3, 8)[:, 1, int(name[1:])])
    assert all(name[-3:] in ("(a)", "(b)", "(c)") for name in named_lines(plot.coefficient_path(path, ax=ax)))
    with pytest.raises(ValueError, match="of_class"):
        plot.coefficient_path(path, of_class="z", ax=ax)


def test_an_empty_path(ax):
    assert plot.coefficient_path(fit_path(*dense(), alphas=[1e3]), ax=ax).get_legend() is None


def test_losses_are_drawn_for_each_ratio_with_both_choices(ax):
    model = LinearRegressorCV(l1_ratio=[0.2, 1], alphas=5).fit(*dense())
    *curves, best, simplest = plot.cross_validation(model, ax).lines
    assert_array_equal([line.get_xydata().T for line in curves], np.stack([model.alphas_, -model.mean_scores_], 1))
    assert (best.get_xdata()[0], simplest.get_xdata()[0]) == (model.alpha_min_, model.alpha_1se_)
    assert ax.get_ylabel() == "held-out loss"


def test_scores_keep_their_sign(ax):
    model = LinearClassifierCV(scoring="roc_auc", alphas=3).fit(*dense("logistic"))
    assert_array_equal(plot.cross_validation(model, ax).lines[0].get_ydata(), model.mean_scores_)


@pytest.mark.parametrize("draw", [plot.coefficient_path, plot.cross_validation])
def test_other_objects_are_refused(draw):
    with pytest.raises(ValueError, match="not LinearRegressor"):
        draw(LinearRegressor())
