"""Time `minimize` on the built-in objectives beside SciPy and scikit-learn, to the same loss.

    python benchmarks/compare_objectives.py [logistic] [network] [--text FILE]

Each solver is first run to learn how many iterations it needs, and is then timed with that limit and no callback.
talweg's time includes building the objective.
"""

import argparse
import statistics
import warnings

import numpy as np
from race.data import load
from race.problems import target
from scipy import optimize, special
from timing import best_time

import talweg

ACCURACY = 1e-6  # of the logistic objective, relative to its minimum
NETWORKS = [  # rows, columns, hidden layers, activation
    (200, 5, (10,), "tanh"),
    (5000, 20, (32, 32), "tanh"),
    (5000, 20, (100,), "relu"),
    (5000, 20, (100,), "sigmoid"),
    (4000, 400, (128,), "relu"),
]


def iterations_to(goal, objective, x0, limit):
    """How many iterations our L-BFGS needs to reach the goal, or None."""

    def has_arrived(intermediate_result):
        return bool(intermediate_result.fun <= goal)

    result = talweg.minimize(objective, x0, method="lbfgs", tol=0, max_iter=limit, callback=has_arrived)
    return result.nit if result.fun <= goal else None


def compare_logistic(X, y, C, repeats):
    alpha, x0, values = 1 / (C * len(y)), np.zeros(X.shape[1] + 1), []

    def in_numpy(x):
        w, margins = x[:-1], y * (X @ x[:-1] + x[-1])
        slopes = -y * special.expit(-margins) / len(y)
        value = alpha / 2 * np.square(w).sum() - special.log_expit(margins).mean()
        return value, np.append(X.T @ slopes + alpha * w, slopes.sum())

    def theirs(limit, callback=None):
        options = {"maxiter": limit, "ftol": 0, "gtol": 0}
        return optimize.minimize(in_numpy, x0, jac=True, method="L-BFGS-B", callback=callback, options=options)

    def built_in():
        return talweg.objectives.Logistic(X, y, alpha, fit_intercept=True)

    def stop_at_goal(intermediate_result):
        values.append(intermediate_result.fun)
        if values[-1] <= goal:
            raise StopIteration

    goal = in_numpy(talweg.minimize(built_in(), x0, method="lbfgs", tol=1e-9).x)[0] * (1 + ACCURACY)
    theirs(5000, stop_at_goal)
    ours = iterations_to(goal, built_in(), x0, 5000)
    their_time = best_time(lambda: theirs(len(values)), repeats)
    our_time = best_time(lambda: talweg.minimize(built_in(), x0, method="lbfgs", tol=0, max_iter=ours), repeats)
    default_time = best_time(lambda: talweg.minimize(built_in(), x0), repeats)
    print(
        f"logistic, {X.shape[0]} x {X.shape[1]}, C={C}: SciPy {their_time:.3f} s ({len(values)} iterations), "
        f"talweg {our_time:.3f} s ({ours}): {their_time / our_time:.1f}x; with default settings {default_time:.3f} s"
    )


def race_network(rows, columns, hidden, activation, seed):
    """scikit-learn's time for 100 iterations and its loss, and our time and iterations to that loss."""
    from sklearn.neural_network import MLPRegressor

    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    a, b, c = (X @ rng.normal(size=(columns, 3))).T / np.sqrt(columns)
    y = np.sin(2 * a) + b * c + rng.normal(scale=0.1, size=rows)
    name = "logistic" if activation == "sigmoid" else activation
    model = MLPRegressor(hidden_layer_sizes=hidden, activation=name, solver="lbfgs", max_iter=100, random_state=seed)
    their_time = best_time(lambda: model.fit(X, y), 1)

    def build():
        network = talweg.objectives.NeuralNetwork(X, y, hidden, activation, alpha=model.alpha / rows)
        return network, network.initial_parameters(seed)

    layers = zip(model.coefs_, model.intercepts_, strict=True)
    goal = build()[0](np.concatenate([part.ravel() for layer in layers for part in layer]))
    ours = iterations_to(goal, *build(), 2000)
    if ours is None:
        return their_time, np.inf, np.inf
    return their_time, best_time(lambda: talweg.minimize(*build(), method="lbfgs", tol=0, max_iter=ours), 1), ours


def compare_networks(repeats):
    for rows, columns, hidden, activation in NETWORKS:
        runs = [race_network(rows, columns, hidden, activation, seed) for seed in range(repeats)]
        theirs, ours, iterations = map(statistics.median, zip(*runs, strict=True))
        ratios = sorted(their_time / our_time for their_time, our_time, _ in runs)
        print(
            f"network, {rows} x {columns}, {hidden} {activation}: scikit-learn {theirs:.3f} s, talweg {ours:.3f} s "
            f"({iterations} iterations): {statistics.median(ratios):.1f}x, from {ratios[0]:.1f} to {ratios[-1]:.1f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=["logistic", "network"])
    parser.add_argument("--text", metavar="FILE", default="text", help="a LIBSVM or .npz file; see race/data.py")
    parser.add_argument("--repeats", type=int, default=3, help="timings of the logistic fit; seeds of each network")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # every solver is stopped short on purpose
    if "logistic" in arguments.cases:
        X, y = load(arguments.text)
        for C in (1, 10):
            compare_logistic(X, target(y, "logistic"), C, arguments.repeats)
    if "network" in arguments.cases:
        compare_networks(arguments.repeats)


if __name__ == "__main__":
    main()
