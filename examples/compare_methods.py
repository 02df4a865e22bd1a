"""Run the methods of `minimize` on Rosenbrock's function, and draw their paths beside their convergence."""

import argparse

import numpy as np
from matplotlib import pyplot
from scipy.optimize import rosen, rosen_der, rosen_hess

import talweg

START = np.array([-1.2, 1.0])
METHODS = ["gd", "accelerated", "bfgs", "lbfgs", "newton", "trust-region"]


def run(method):
    """The result, and every iterate."""
    path = [START]
    result = talweg.minimize(rosen, START, rosen_der, rosen_hess, method=method, callback=path.append)
    return result, np.array(path)


def draw(runs, file):
    figure, axes = pyplot.subplot_mosaic(
        [[*METHODS[:3], "convergence"], [*METHODS[3:], "convergence"]],
        figsize=(14, 6),
        width_ratios=[1, 1, 1, 1.8],
        layout="constrained",
    )
    grid = np.array(np.meshgrid(np.linspace(-1.5, 1.5, 200), np.linspace(-0.6, 1.6, 200)))
    for k, (method, (result, path)) in enumerate(runs.items()):
        axes[method].contour(*grid, rosen(grid), np.geomspace(0.1, 1000, 9), colors="0.8", linewidths=0.7)
        axes[method].plot(*path.T, ".-", color=f"C{k}", markersize=4, linewidth=1)
        axes[method].plot(1, 1, "k*")
        axes[method].set_title(f"{method}: {result.nit} steps")
    talweg.plot.convergence([result for result, _ in runs.values()], x="nfev", minimum=0, ax=axes["convergence"])
    axes["convergence"].set(xscale="log", ylim=(1e-16, 100))
    figure.savefig(file, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", default="compare_methods.png", help="where to draw (default: %(default)s)")
    file = parser.parse_args().plot

    runs = {method: run(method) for method in METHODS}
    print(f"{'method':14}{'status':11}{'steps':>6}{'values':>8}{'gradients':>11}{'error in x':>12}")
    for method, (result, _) in runs.items():
        error = abs(result.x - 1).max()
        print(f"{method:14}{result.status:11}{result.nit:6}{result.nfev:8}{result.njev:11}{error:12.1e}")
    draw(runs, file)
    print(f"Drew {file}")


if __name__ == "__main__":
    main()
