"""Model how often insurance policies claim: a Poisson elastic net with exposure, cross-validated in 5 folds.

The policies are a generated data frame, unless --data gives your own.
"""

import argparse
import time

import numpy as np
from matplotlib import pyplot
from scipy import sparse
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import train_test_split

import talweg


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        metavar="FILE.npz",
        help="features in CSR form (data, indices, indptr, shape), claim counts in y, and years insured in exposure",
    )
    parser.add_argument("--rows", type=int, default=100_000, help="of the generated data (default: %(default)s)")
    parser.add_argument("--plot", default="claim_frequency.png", help="where to draw (default: %(default)s)")
    return parser.parse_args()


def generate_policies(count):
    """The young and those in dense towns claim more, and one district and one make in five differ from the rest."""
    import pandas as pd

    rng = np.random.default_rng(0)
    age, log_density = rng.integers(18, 88, count), rng.normal(size=count)
    district, make = rng.integers(100, size=count), rng.integers(30, size=count)
    effects = rng.normal(0, 0.4, 130) * (rng.random(130) < 0.2)
    rate = 0.1 * np.exp(np.exp((18 - age) / 8) + 0.2 * log_density + effects[district] + effects[100 + make])
    policies = pd.DataFrame(
        {
            "age": pd.cut(age, range(18, 89, 5), right=False),
            "log_density": log_density,
            "district": pd.Categorical(district),
            "make": pd.Categorical(make),
            "fuel": rng.choice(["diesel", "petrol"], count),
        }
    )
    exposure = rng.uniform(0.05, 1, count)
    return policies, rng.poisson(rate * exposure), exposure


def read_policies(path):
    with np.load(path) as file:
        X = sparse.csr_array((file["data"].astype(float), file["indices"], file["indptr"]), tuple(file["shape"]))
        return X, file["y"], file["exposure"].astype(float)


def main():
    arguments = parse_arguments()
    policies = read_policies(arguments.data) if arguments.data else generate_policies(arguments.rows)
    X, X_test, claims, claims_test, years, years_test = train_test_split(*policies, test_size=0.2, random_state=0)
    print(f"policies {len(claims):,}, with {claims.sum():,.0f} claims in {years.sum():,.0f} years")

    # Expected claims are years × exp(score), so the logarithm of the exposure is an offset.
    options = {"loss": "poisson", "l1_ratio": 0.5}
    model = talweg.LinearRegressorCV(**options, alphas=40, min_ratio=0.001, cv=5, progress=True)
    start = time.perf_counter()
    model.fit(X, claims, offset=np.log(years))
    print(f"time     {time.perf_counter() - start:.2f} s for 5 folds of 40 alphas, and the final fit")
    kept = f"{np.count_nonzero(model.coef_):,} of {model.coef_.size:,} features"
    print(f"alpha    {model.alpha_:.3g}, which keeps {kept}; gap {model.gap_:.1e}")

    expected = model.predict(X_test, offset=np.log(years_test))
    deviance = mean_poisson_deviance(claims_test, expected)
    flat = mean_poisson_deviance(claims_test, years_test * claims.sum() / years.sum())
    print(f"deviance {deviance:.4f} on the policies set aside, against {flat:.4f} for one rate")
    print(f"claims   {expected.sum():,.0f} expected of them, and {claims_test.sum():,.0f} made")
    print(f"\nEach feature multiplies the rate by exp(coef):\n{model.coef_table(top=10)}")

    figure, (left, right) = pyplot.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
    talweg.plot.cross_validation(model, ax=left)
    alphas = model.alphas_[model.alphas_ >= model.alpha_]
    talweg.plot.coefficient_path(talweg.fit_path(X, claims, **options, alphas=alphas, offset=np.log(years)), ax=right)
    figure.savefig(arguments.plot)
    print(f"\nplots    {arguments.plot}")


if __name__ == "__main__":
    main()
