"""Solves the published programs with talweg, and with each back end alone at its default settings.

    TALWEG_DATA=folder python benchmarks/compare_programs.py [--sets lp qp cone] [--again talweg] [--only NAME ...]

Each run has a process of its own and one thread. Times are CPU seconds, without reading the file. Results are kept in
--cache, and a run is repeated only if its solver is named in --again.
"""

import argparse
import json
import multiprocessing
import os
import resource
import time
from functools import partial
from pathlib import Path

LIMIT = 60  # CPU seconds for each program
SOLVERS = {
    "lp": ["talweg", "highs", "piqp", "clarabel"],
    "qp": ["talweg", "piqp", "clarabel"],
    "cone": ["talweg", "clarabel"],
}
WARM_UPS = {"lp": "sc50b.mps.gz", "qp": "HS76.mat", "cone": "truss1.dat-s"}  # so that no run pays for first calls
SHIFTS = [10, 1, 0.1]


def load_lp(path):
    """As HiGHS reads it, so that no baseline rests on our reader."""
    import highspy

    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(path))
    return highs.getLp()


def as_rows(kind, path):
    """The arguments of `solve_qp`, and the objective's constant."""
    import numpy as np
    from published import as_inequalities, load_qp
    from scipy import sparse

    if kind == "qp":
        return load_qp(path)
    lp = load_lp(path)
    n, matrix = lp.num_col_, lp.a_matrix_
    A = sparse.csc_array((matrix.value_, matrix.index_, matrix.start_), shape=(lp.num_row_, n))
    A = sparse.vstack([A, sparse.eye_array(n)], format="csr")
    low, high = np.r_[lp.row_lower_, lp.col_lower_], np.r_[lp.row_upper_, lp.col_upper_]
    return as_inequalities(sparse.csc_array((n, n)), np.array(lp.col_cost_), A, low, high), lp.offset_


def prepare_talweg(kind, path, seconds):
    from published import load_cone, load_qp

    import talweg
    import talweg.programs

    constant = 0
    if kind == "lp":
        solve = talweg.read_mps(path).solve
    elif kind == "qp":
        arguments, constant = load_qp(path)
        solve = partial(talweg.solve_qp, **arguments)
    else:
        c, A, b, cones = load_cone(path)
        solve = partial(talweg.solve_cone, c, A, b, [getattr(talweg.cones, name)(size) for name, size in cones])

    def run():
        result = solve(max_seconds=seconds)
        notes = [f"{attempt.backend} ({attempt.setting}): {attempt.outcome}" for attempt in result.attempts]
        return result.status, result.fun + constant, "; ".join(notes)

    return run


def prepare_highs(kind, path, seconds):
    import highspy

    lp = load_lp(path)

    def run():
        highs = highspy.Highs()
        highs.silent()
        highs.passModel(lp)
        highs.run()
        return highs.modelStatusToString(highs.getModelStatus()).lower(), highs.getObjectiveValue(), ""

    return run


def prepare_piqp(kind, path, seconds):
    import piqp

    rows, constant = as_rows(kind, path)

    def run():
        solver = piqp.SparseSolver()
        solver.setup(rows["H"], rows["c"], rows["A_eq"], rows["b_eq"], rows["A_ub"], None, rows["b_ub"])
        status = solver.solve().name
        names = {"PIQP_SOLVED": "optimal", "PIQP_PRIMAL_INFEASIBLE": "infeasible", "PIQP_DUAL_INFEASIBLE": "unbounded"}
        return names.get(status, status), solver.result.info.primal_obj + constant, ""

    return run


def prepare_clarabel(kind, path, seconds):
    import clarabel
    import numpy as np
    from published import load_cone
    from scipy import sparse

    if kind == "cone":
        c, A, b, cones = load_cone(path)
        H, A, constant = sparse.csc_array((len(c), len(c))), -A, 0
    else:
        rows, constant = as_rows(kind, path)
        H, c = sparse.triu(rows["H"], format="csc"), rows["c"]
        A, b = sparse.vstack([rows["A_eq"], rows["A_ub"]], format="csc"), np.r_[rows["b_eq"], rows["b_ub"]]
        cones = [("Zero", len(rows["b_eq"])), ("Nonnegative", len(rows["b_ub"]))]
    cones = [getattr(clarabel, name.replace("Semidefinite", "PSDTriangle") + "ConeT")(size) for name, size in cones]

    def run():
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        solution = clarabel.DefaultSolver(H, c, A, b, cones, settings).solve()
        names = {"Solved": "optimal", "PrimalInfeasible": "infeasible", "DualInfeasible": "unbounded"}
        return names.get(str(solution.status), str(solution.status)), solution.obj_val + constant, ""

    return run


def cpu_time():
    """Under a limit on CPU time, `time.process_time` moves only at the kernel's ticks, of up to 10 ms."""
    uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(use.ru_utime + use.ru_stime for use in uses)


def measure(solver, kind, path, options, pipe):
    resource.setrlimit(resource.RLIMIT_AS, (int(options.gigabytes * 2**30),) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    prepare = globals()[f"prepare_{solver}"]
    prepare(kind, path.with_name(WARM_UPS[kind]), options.max_seconds)()
    run = prepare(kind, path, options.max_seconds)
    wall, cpu = time.perf_counter(), cpu_time()
    resource.setrlimit(resource.RLIMIT_CPU, (int(cpu) + LIMIT + 2,) * 2)
    status, value, notes = run()
    cpu, wall = cpu_time() - cpu, time.perf_counter() - wall
    pipe.send({"status": status, "value": value, "cpu": cpu, "wall": wall, "notes": notes})


def measure_apart(solver, kind, path, options):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=measure, args=(solver, kind, path, options, theirs))
    process.start()
    process.join()
    if ours.poll():
        return ours.recv()
    return {"status": f"exit {process.exitcode}", "value": float("nan"), "cpu": LIMIT, "wall": LIMIT, "notes": ""}


def judge(kind, entry, run):
    """ "right", "false" for a claim that differs from the published answer, or "none" for no claim in time."""
    from published import load_qp

    if run["status"] not in ("optimal", "infeasible", "unbounded") or run["cpu"] > LIMIT:
        return "none"
    size = abs(entry.optimum)
    if kind == "qp":
        allowed = 1e-5 * max(1, size, abs(load_qp(entry.path)[1]))
    else:
        allowed = 1e-6 * size if kind == "lp" else max(1e-5 * size, entry.last_digit)
    agrees = entry.status != "optimal" or abs(run["value"] - entry.optimum) <= allowed
    return "right" if run["status"] == entry.status and agrees else "false"


def summarize(kind, solver, runs):
    from statistics import geometric_mean

    verdicts = [verdict for verdict, _ in runs]
    charged = [run["cpu"] if verdict == "right" else LIMIT for verdict, run in runs]
    means = ", ".join(f"{geometric_mean(t + shift for t in charged) - shift:.3f} s (shift {shift})" for shift in SHIFTS)
    print(
        f"{kind} {solver}: {verdicts.count('right')} of {len(runs)} right, {verdicts.count('false')} false; "
        f"geometric mean {means}; in all {sum(run['cpu'] for _, run in runs):.1f} s CPU, "
        f"{sum(run['wall'] for _, run in runs):.1f} s wall",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sets", nargs="+", choices=SOLVERS, default=list(SOLVERS))
    parser.add_argument("--solvers", nargs="+", default=SOLVERS["lp"])
    parser.add_argument("--again", nargs="+", default=[])
    parser.add_argument("--only", nargs="+", help="names of programs, without suffixes")
    parser.add_argument("--cache", type=Path, default=Path("build/programs"))
    parser.add_argument("--max-seconds", type=float, default=LIMIT, help="raise it on a busy machine")
    parser.add_argument("--gigabytes", type=float, default=4, help="the address space of each run")
    options = parser.parse_args()
    if "TALWEG_DATA" not in os.environ:
        parser.error("set TALWEG_DATA to the folder that holds lp, qp and cone")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")  # before they are loaded
    import clarabel, highspy, piqp  # noqa: E401, F401, I001  (so that no run pays for an import)
    from published import entries

    options.cache.mkdir(parents=True, exist_ok=True)
    for kind in options.sets:
        for solver in (name for name in SOLVERS[kind] if name in options.solvers):
            runs = []
            for entry in entries(Path(os.environ["TALWEG_DATA"]) / kind):
                name = entry.path.name.partition(".")[0]
                if options.only and name not in options.only:
                    continue
                kept = options.cache / f"{kind}-{name}-{solver}.json"
                if solver in options.again or not kept.exists():
                    kept.write_text(json.dumps(measure_apart(solver, kind, entry.path, options)))
                run = json.loads(kept.read_text())
                runs.append((verdict := judge(kind, entry, run), run))
                print(
                    f"  {name:20}{solver:9}{verdict:6}{run['status']:22}{run['value']:<17.9g}{entry.optimum:<15.8g}"
                    f"{run['cpu']:7.3f} {run['wall']:7.3f}  {run['notes']}",
                    flush=True,
                )
            if runs:
                summarize(kind, solver, runs)


if __name__ == "__main__":
    main()
