"""Train a small network to tell two interleaved spirals apart, and print its accuracy on new points."""

import argparse
import time

import numpy as np
from matplotlib import pyplot

import talweg


def make_spirals(count, rng):
    labels = rng.integers(0, 2, count)
    radius = rng.uniform(0.1, 1, count)
    angle = 3 * np.pi * radius + np.pi * labels
    points = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return points + rng.normal(scale=0.03, size=points.shape), labels


def draw(network, parameters, X, y, path):
    axis = np.linspace(-1.1, 1.1, 300)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1)
    scores = network.scores(parameters, grid.reshape(-1, 2)).reshape(grid.shape[:2])
    figure, axes = pyplot.subplots(figsize=(5, 5), layout="constrained")
    axes.contourf(axis, axis, np.tanh(scores / 2), 20, cmap="coolwarm", alpha=0.5)
    axes.scatter(*X.T, c=y, s=6, cmap="coolwarm")
    axes.set(title="The training points and the network's verdict", aspect="equal")
    figure.savefig(path, dpi=120)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", default="neural_network.png", help="where to draw (default: %(default)s)")
    arguments = parser.parse_args()

    rng = np.random.default_rng(0)
    (X, y), (X_new, y_new) = make_spirals(1000, rng), make_spirals(5000, rng)
    network = talweg.objectives.NeuralNetwork(X, y, hidden=(16, 16), activation="tanh", loss="logistic", alpha=1e-4)

    start = time.perf_counter()
    # A network is rarely worth training to a stationary point, so stop once the loss has levelled off.
    result = talweg.minimize(network, network.initial_parameters(seed=0), method="lbfgs", ftol=1e-6)
    seconds = time.perf_counter() - start

    print(f"{network.size} parameters, {result.nit} iterations, {seconds:.2f} s, loss {result.fun:.4f}")
    print(f"Accuracy on new points: {np.mean(network.predict(result.x, X_new) == y_new):.1%}")
    draw(network, result.x, X, y, arguments.plot)
    print(f"Drew {arguments.plot}")


if __name__ == "__main__":
    main()
