"""Time every feature beside the best installed peer that has it, on a tiny input and a large one, to the same accuracy.

    python benchmarks/compare_features.py [FEATURE ...] [--sizes tiny large] [--environments FOLDER ...]

A feature is a task of race/tasks.py, or one of: predict, operators, minimize, startup, read.
"""

import warnings
from functools import partial
from itertools import chain

import numpy as np
from compare_minimize import compare_lbfgs, compare_operators, compare_startup
from compare_streams import compare_readers
from race.data import load
from race.options import chosen_peers, make_parser, make_referee
from race.problems import pose
from race.tasks import TASKS
from race.verdict import describe
from timing import Row, best_times, record

import talweg

# The rest take text as their large input. These need a unique minimum, or columns of one scale.
ON_DENSE = {"least-squares", "logistic-plain", "mcp", "scad", "sparse-group-lasso", "float32", "frame"}
# skglm compiles for seconds for each model, so it runs unasked only where no other peer can.
ONLY_SKGLM = {"huber", "mcp", "scad", "sparse-group-lasso"}
PATH_LENGTH = 30


def time_predictions():
    from sklearn import linear_model

    for size, source, kind in [("tiny", "tiny", ""), ("large", "small-text", ""), ("large", "tall", "-dense")]:
        X, y = load(source)
        for name, target, method in [("Ridge", y, "predict"), ("LogisticRegression", y > 0, "predict_proba")]:
            models = [getattr(library, name)().fit(X[:500], target[:500]) for library in (talweg, linear_model)]
            models[1].coef_, models[1].intercept_ = models[0].coef_, models[0].intercept_
            calls = [partial(getattr(model, method), X) for model in models]
            assert np.allclose(calls[0](), calls[1]())
            ours, theirs = best_times(*calls, seconds=0.2)
            yield Row(method + kind, size, ours, "scikit-learn", theirs)


OTHERS = {
    "predict": time_predictions,
    "operators": compare_operators,
    "minimize": lambda: chain(compare_lbfgs(10), compare_lbfgs(100_000)),
    "startup": compare_startup,
    "read": lambda: (compare_readers(*load("tiny"), 1), compare_readers(*load("small-text"), 20e6)),
}


def main():
    parser = make_parser(__doc__, "features.json", cap=1.0)
    parser.add_argument("features", nargs="*", default=[*TASKS, *OTHERS])
    parser.add_argument("--sizes", nargs="+", choices=["tiny", "large"], default=["tiny", "large"])
    arguments = parser.parse_args()
    if unknown := set(arguments.features) - {*TASKS, *OTHERS}:
        parser.error(f"unknown: {', '.join(unknown)}; choose from {', '.join([*TASKS, *OTHERS])}")
    warnings.simplefilter("ignore")  # solvers are stopped short on purpose

    def keep(case, result, versions=None):
        record(arguments.output, case, result, versions)
        print(describe(case, result), flush=True)

    with make_referee(arguments) as referee:
        for feature in filter(TASKS.__contains__, arguments.features):
            usual = [name for name in referee.peers if name != "skglm" or feature in ONLY_SKGLM or arguments.peers]
            for size in arguments.sizes:
                source = "tiny" if size == "tiny" else "tall" if feature in ON_DENSE else "small-text"
                problem, case = pose(feature, *load(source), path_length=PATH_LENGTH), f"{feature}:{size}"
                keep(case, referee.race(problem, chosen_peers(arguments, case) or usual), referee.versions)
    for part in filter(OTHERS.__contains__, arguments.features):
        for row in OTHERS[part]():
            result = {"talweg": {"seconds": row.ours}, "peers": {row.peer: {"seconds": row.theirs}}}
            keep(f"{row.name}:{row.size}" if part == "predict" else f"{part}:{row.name}:{row.size}", result)


if __name__ == "__main__":
    main()
