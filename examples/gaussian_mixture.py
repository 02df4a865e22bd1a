"""Fit a mixture of Gaussians: a likelihood of one's own, which is not convex, so it is run from several starts.

The parameters are a matrix with a row for each component: its log weight, its mean, and its log standard deviation.
"""

import argparse

import numpy as np
from matplotlib import pyplot
from scipy.special import logsumexp, softmax

import talweg

WEIGHTS, MEANS, DEVIATIONS = np.array([0.5, 0.3, 0.2]), np.array([-2.0, 1.0, 4.0]), np.array([1.0, 0.4, 0.8])


def log_joint(parameters, data):
    """For each point and component: the log of the weight times the density, and the point in standard units."""
    log_weights, means, log_deviations = parameters.T
    z = (data[:, None] - means) / np.exp(log_deviations)
    return log_weights - logsumexp(log_weights) - log_deviations - (z**2 + np.log(2 * np.pi)) / 2, z


def negative_log_likelihood(parameters, data):
    """Its mean over the data, and the gradient."""
    joint, z = log_joint(parameters, data)
    shares = softmax(joint, axis=1)
    slopes = [softmax(parameters[:, 0]) - shares, -shares * z / np.exp(parameters[:, 2]), shares * (1 - z**2)]
    return -logsumexp(joint, axis=1).mean(), np.mean(slopes, axis=1).T


def draw(data, results, file):
    figure, (fit, runs) = pyplot.subplots(1, 2, figsize=(11, 4), layout="constrained")
    grid = np.linspace(data.min(), data.max(), 400)
    fit.hist(data, 60, density=True, color="0.85")
    for result, style, label in (results[0], "-", "best start"), (results[-1], "--", "worst start"):
        fit.plot(grid, np.exp(log_joint(result.x, grid)[0]).sum(axis=1), style, label=f"{label}: {result.fun:.4f}")
    fit.set(title="The data and the fitted density")
    fit.legend()
    talweg.plot.convergence({f"{result.fun:.4f} (start {result.start})": result for result in results}, ax=runs)
    runs.set(title="Some starts end at a local minimum")
    figure.savefig(file, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", default="gaussian_mixture.png", help="where to draw (default: %(default)s)")
    file = parser.parse_args().plot

    rng = np.random.default_rng(0)
    component = rng.choice(3, 2000, p=WEIGHTS)
    data = rng.normal(MEANS[component], DEVIATIONS[component])
    starts = [np.column_stack([np.zeros(3), rng.choice(data, 3), np.zeros(3)]) for _ in range(8)]
    print(talweg.check_gradient(negative_log_likelihood, starts[0], jac=True, args=data))

    # The likelihood grows without limit as a component narrows onto one point, so bound the deviations from below.
    bounds = [[(-10, 10), (data.min(), data.max()), (np.log(0.1), np.log(10))]] * 3
    results = [talweg.minimize(negative_log_likelihood, x0, jac=True, args=data, bounds=bounds) for x0 in starts]
    for number, result in enumerate(results, 1):
        result.start = number
    results.sort(key=lambda result: result.fun)

    log_weights, means, log_deviations = results[0].x[results[0].x[:, 1].argsort()].T
    np.set_printoptions(precision=2, floatmode="fixed")
    print("weights   ", softmax(log_weights), "true", WEIGHTS)
    print("means     ", means, "true", MEANS)
    print("deviations", np.exp(log_deviations), "true", DEVIATIONS)
    draw(data, results, file)
    print(f"Drew {file}")


if __name__ == "__main__":
    main()
