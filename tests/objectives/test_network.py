import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from objectives import twins

from talweg import losses
from talweg.objectives import NeuralNetwork


def check_against_twin(activation, layout, rows, widths, biases, loss="squared"):
    X, y, weights = twins.problem(loss, rows, widths[0])
    Y = np.column_stack([np.roll(y, k) for k in range(widths[-1])])
    network = NeuralNetwork(
        twins.LAYOUTS[layout](X),
        Y,
        widths[1:-1],
        activation,
        loss=loss,
        biases=biases,
        alpha=0.1,
        sample_weight=weights,
    )
    rng = np.random.default_rng(1)
    x, direction = network.initial_parameters(), rng.normal(size=network.size) / network.size**0.5

    def forward(x):
        units, square = X, 0
        for depth, width in enumerate(widths[1:]):
            units = twins.ACTIVATIONS[activation](units) if depth else units
            W, b, x = np.split(x, [units.shape[1] * width, (units.shape[1] + biases) * width])
            units, square = units @ W.reshape(-1, width) + (b if biases else 0), square + W @ W
        return units, square

    def twin(x, chosen=slice(None)):
        scores, square = forward(x)
        return (weights / weights.mean() * twins.LOSSES[loss](Y, scores).sum(axis=1))[chosen].mean() + 0.05 * square

    assert_allclose(network.scores(x), forward(x)[0], atol=1e-13)
    assert_allclose(network(x), twin(x), rtol=1e-13)
    assert_allclose(network.gradient(x) @ direction, twins.derivative(twin, x, direction), atol=1e-12)
    chosen = rng.integers(0, rows, 150)
    value, gradient = network.minibatch(x, chosen)
    assert_allclose(value, twin(x, chosen), rtol=1e-13)
    assert_allclose(gradient @ direction, twins.derivative(lambda x: twin(x, chosen), x, direction), atol=1e-12)
    product = network.hessian_product(x, direction)
    assert_allclose(product, twins.gradient_change(network, x, direction), atol=1e-7)
    if network.size < 100:
        assert_allclose(network.hessian(x) @ direction, product, atol=1e-12)


@pytest.mark.parametrize("layout", twins.LAYOUTS)
@pytest.mark.parametrize("activation", twins.ACTIVATIONS)
def test_values_and_derivatives_over_many_blocks(activation, layout):
    check_against_twin(activation, layout, 700, (9, 12, 7, 2), True)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(list(twins.ACTIVATIONS)),
    st.sampled_from(list(twins.LAYOUTS)),
    st.integers(1, 20),
    st.lists(st.integers(1, 5), min_size=2, max_size=5),
    st.booleans(),
    st.sampled_from(["squared", "logistic"]),
)
def test_any_small_network(activation, layout, rows, widths, biases, loss):
    check_against_twin(activation, layout, rows, widths, biases, loss)


@pytest.mark.parametrize("activation", twins.ACTIVATIONS)
def test_activations_are_accurate_at_every_scale(activation):
    z = np.r_[np.geomspace(1e-200, 700, 2000), np.linspace(0, 3, 2000)]
    z = np.r_[z, -z]
    network = NeuralNetwork(z[:, None], z, 1, activation, biases=False)
    assert_allclose(network.scores([1, 1]), twins.ACTIVATIONS[activation](z), rtol=2e-15)
    assert np.isnan(network([np.nan, 1]))


def test_the_same_threads_give_the_same_bits():
    network = NeuralNetwork(*twins.problem("squared", 3000, 10)[:2], (16, 16))
    x = network.initial_parameters(3)
    one, three, again = (network._compile(threads).evaluate_at(x)[1] for threads in (1, 3, 3))
    assert_array_equal(three, again)
    assert_allclose(one, three, atol=1e-13)


def test_layers_and_predictions():
    X, y, _ = twins.problem("squared", 30, 4)
    labels = np.array(["a", "b", "c"])[np.arange(30) % 3]
    network = NeuralNetwork(X, labels, 5, loss="logistic")
    x = network.initial_parameters()
    (W, b), (V, c) = network.layers(x)
    assert np.shares_memory(W, x)
    assert_array_equal(network.predict(x, X[:9]), labels[(np.tanh(X[:9] @ W + b) @ V + c).argmax(axis=1)])
    binary, counts = NeuralNetwork(X, y > 1, 5, loss="hinge"), NeuralNetwork(X, y, 5, loss="poisson")
    x = binary.initial_parameters()
    assert_array_equal(binary.predict(x), binary.scores(x) > 0)
    assert_array_equal(counts.predict(x), np.exp(counts.scores(x)))


def test_an_error_in_a_python_loss_comes_back():
    network = NeuralNetwork(*twins.problem("squared", 500, 3)[:2], loss=losses.Loss())
    with pytest.raises(NotImplementedError, match="must define value"):
        network(network.initial_parameters())


@pytest.mark.parametrize(
    ("options", "message"),
    [({"hidden": (3, 0)}, "width"), ({"activation": "gelu"}, "activation"), ({"hidden": (10**5,) * 2}, "limit")],
)
def test_bad_networks(options, message):
    with pytest.raises(ValueError, match=message):
        NeuralNetwork(*twins.problem("squared", 5, 3)[:2], **options)
