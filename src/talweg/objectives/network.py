"""The risk of a fully connected neural network, as a function of its parameters."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from talweg._checks import Vector, check_count, check_flag
from talweg._core.objectives import network as compiled
from talweg._threads import count_threads, serial_blas
from talweg.objectives.base import flatten
from talweg.objectives.data import ObjectiveOnData

MAX_PARAMETERS = 2**31 - 1  # BLAS counts in 32 bits
# Of the weights' variance, in the first layer and in later hidden ones, where they offset what the activation loses.
_GAINS = {"sigmoid": (4.0, 16.0), "tanh": (1.0, 1.0), "relu": (0.5, 2.0)}


class NeuralNetwork(ObjectiveOnData):
    """``weighted_mean(loss(y, network(X))) + alpha / 2 * |weights|²``, with a linear last layer.

    Parameters
    ----------
    X : dense or sparse, with a row for each sample. If it is stored by rows it is not copied, and must not change.
    y : a target for each row, or a column for each output, whose losses are summed. For a loss of classes, labels:
        two classes have one output, and more have an output for each class against the rest.
    hidden : the width of each hidden layer.
    activation : ``"sigmoid"``, ``"tanh"`` or ``"relu"``.
    loss : a name or an object from `talweg.losses`.
    biases : whether each layer adds a bias. Biases are not penalised.
    alpha : the strength of the l2 term.
    sample_weight : one number for each row.

    Attributes
    ----------
    size : the number of parameters.
    widths : of the input, each hidden layer and the output.
    classes : the labels, or None for a regression.
    """

    _has_cheap_hessian = False

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        hidden: int | Iterable[int] = (100,),
        activation: str = "tanh",
        *,
        loss: Any = "squared",
        biases: bool = True,
        alpha: float = 0.0,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        super().__init__(X, y, loss, alpha, sample_weight)
        if not isinstance(activation, str) or activation not in _GAINS:
            raise ValueError(f"activation must be one of {list(_GAINS)}, not {activation!r}")
        self.activation, self.biases = activation, check_flag(biases, "biases")
        widths = [check_count(n, "Each hidden width") for n in (hidden if isinstance(hidden, Iterable) else [hidden])]
        self.widths = (self._X.shape[1], *widths, self._y.size // len(self._y))
        self.size = sum((inputs + self.biases) * outputs for inputs, outputs in pairwise(self.widths))
        if self.size > MAX_PARAMETERS:
            raise ValueError(f"The network has {self.size} parameters, but the limit is {MAX_PARAMETERS}; narrow it")

    def _compile(self, threads: int) -> compiled.Network:
        return self._network(self._X.by_rows, self._y.reshape(len(self._y), -1), self._weights, threads)

    def _check_start(self, x: Vector) -> None:
        weights, hidden = [weights for weights, _ in self.layers(x)], self.widths[1:-1]
        level = float(x[0])
        if hidden and (level == 0 or max(hidden) > 1) and all((layer == level).all() for layer in weights):
            raise ValueError(
                f"Every weight in x0 is {level:g}, so the hidden units would stay alike or idle, and the run would end "
                "at a saddle; start from the network's initial_parameters()"
            )

    def _network(self, X: Any, y: Vector | None, weights: Vector | None, threads: int) -> compiled.Network:
        loss = self.loss._compile()
        return compiled.Network(X, y, weights, loss, self.widths, self.activation, self.biases, self.alpha, threads)

    def layers(self, x: ArrayLike) -> list[tuple[Vector, Vector | None]]:
        """Each layer's weights (inputs by outputs) and biases, as views of x."""
        rest, layers = self._parameters(x), []
        for inputs, outputs in pairwise(self.widths):
            weights, biases, rest = np.split(rest, [inputs * outputs, (inputs + self.biases) * outputs])
            layers.append((weights.reshape(inputs, outputs), biases if self.biases else None))
        return layers

    def initial_parameters(self, seed: Any = 0) -> Vector:
        """A random start, with the variances of Glorot and Bengio."""
        rng, x = np.random.default_rng(seed), np.empty(self.size)
        for depth, (weights, biases) in enumerate(self.layers(x), 2):
            gain = _GAINS[self.activation][depth > 2] if depth < len(self.widths) else 1
            reach = np.sqrt(6 * gain / sum(weights.shape))
            for part in (weights,) if biases is None else (weights, biases):
                part[:] = rng.uniform(-reach, reach, part.shape)
        return x

    def scores(self, x: ArrayLike, X: Any = None, *, n_threads: int | None = None) -> Vector:
        """The last layer's outputs, for the rows of X or by default the objective's own."""
        network = self._network(self._features(X).by_rows, None, None, count_threads(n_threads))
        with serial_blas:
            return network.predict(self._parameters(x)).reshape(-1, *self._y.shape[1:])

    def predict(self, x: ArrayLike, X: Any = None, *, n_threads: int | None = None) -> Any:
        """Labels for a loss of classes; otherwise what the loss predicts from the scores, such as a Poisson mean."""
        scores = self.scores(x, X, n_threads=n_threads)
        if self.classes is None:
            return self.loss.predict(scores)
        return self.classes[scores.argmax(axis=1) if len(self.classes) > 2 else (scores > 0).astype(int)]

    def _parameters(self, x: ArrayLike) -> Vector:
        parameters = flatten(x, "x")
        if len(parameters) != self.size:
            raise ValueError(f"The network has {self.size} parameters, but x has {len(parameters)}")
        return parameters
