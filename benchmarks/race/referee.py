"""Finds the installed entrants, tunes each to the same accuracy, and times it."""

import json
import math
import os
import select
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from .entrants import ENTRANTS

ACCURACY = 1e-6  # of the objective of the model with no features, at every alpha
RUNG = math.sqrt(10)
TIGHTEST = 1e-15
PATIENCE = 120  # seconds for what is not timed: imports, compiling, loading and judging
WARM_UP_ROWS = 300
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


class Out(Exception):
    """The entrant cannot finish this case; the message says why."""


def find_interpreters(environments):
    """For each installed module, the first Python that has it: this one, then those of the environments."""
    modules, found = {entrant.module for entrant in ENTRANTS.values()}, {}
    probe = "import importlib.util as u, sys; print(*filter(u.find_spec, sys.argv[1:]))"
    for python in [sys.executable, *filter(Path.exists, (folder / "bin/python" for folder in environments))]:
        for module in subprocess.check_output([python, "-I", "-c", probe, *modules - {"glmnet"}], text=True).split():
            found.setdefault(module, python)
    return found


class Worker:
    def __init__(self, python, module, variables):
        self.process = subprocess.Popen(
            [python, "-B", "-m", "race.worker", module], cwd=Path(__file__).parents[1], env=variables, bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True,
        )  # fmt: skip

    def close(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def reply(self, seconds=PATIENCE):
        is_ready = select.select([self.process.stdout], [], [], seconds)[0]
        if not (line := is_ready and self.process.stdout.readline()):
            self.close()
            raise Out("failed: its process ended" if is_ready else "too slow")
        if "out" in (fields := json.loads(line)):
            raise Out(fields["out"])
        return fields

    def ask(self, name, request, seconds=PATIENCE):
        self.process.stdin.write(json.dumps([name, request]).encode() + b"\n")
        return self.reply(seconds)


class Referee:
    """Keeps a worker for each library from one case to the next."""

    def __init__(self, environments=(), peers=None, cap=60.0, repeats=3):
        environments = [Path(folder).absolute() for folder in environments]
        self.cap, self.repeats, self.workers, self.versions = cap, repeats, {}, {}
        self.folder = tempfile.TemporaryDirectory()
        # Every entrant gets the BLAS kernels that suit this processor.
        self.variables = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
        path = os.pathsep.join([os.environ["PATH"], *(str(folder / "bin") for folder in environments)])
        self.variables |= {"PATH": path, "TMPDIR": self.folder.name}
        self.pythons = find_interpreters(environments)
        has_glmnet = [shutil.which("Rscript", path=path), "-e", "quit(status = !nzchar(system.file(package='glmnet')))"]
        if has_glmnet[0] and subprocess.run(has_glmnet).returncode == 0:
            self.pythons["glmnet"] = sys.executable
        installed = [name for name, entrant in ENTRANTS.items() if entrant.module in self.pythons and name != "talweg"]
        self.peers = [name for name in installed if not peers or {name, name.partition("/")[0]} & set(peers)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers.values():
            if worker.process.returncode is None:
                worker.close()
        self.folder.cleanup()

    def enter(self, name, file):
        """Imports and JIT compilation happen on a few rows, and are not timed."""
        module = ENTRANTS[name].module
        if module not in self.workers or self.workers[module].process.returncode is not None:
            self.workers[module] = Worker(self.pythons[module], module, self.variables)
            self.versions[name.partition("/")[0]] = self.workers[module].reply()["version"]
        self.workers[module].ask("load", str(Path(self.folder.name, "warm-up.npz")))
        self.run(name, ENTRANTS[name].loosest, 1, PATIENCE)
        self.workers[module].ask("load", str(file))

    def run(self, name, tol, threads, cap):
        """Seconds, and pairs of an alpha's index and its objective."""
        worker = self.workers[ENTRANTS[name].module]
        seconds = worker.ask(name, [tol, threads, cap], 1.2 * cap + self.untimed_seconds)["seconds"]
        objectives = worker.reply()["objectives"]
        if seconds > cap:
            raise Out("too slow")
        return seconds, objectives

    def judge(self, *run):
        """Seconds, and the excess over the lowest objectives that anyone has reached."""
        seconds, objectives = self.run(*run)
        excess = np.max([value - self.optimum[k] for k, value in objectives]) / self.unit
        for k, value in objectives:
            self.optimum[k] = min(self.optimum[k], value)
        return seconds, excess if np.isfinite(excess) else math.inf

    def measure(self, name, cap, best=math.inf):
        """The median time at the loosest tolerance that is accurate enough, and at the faster thread count."""
        tol, threads, times = ENTRANTS[name].loosest, 1, []
        while len(times) < self.repeats:
            seconds, excess = self.judge(name, tol, threads, cap)
            if excess > ACCURACY:  # also when a randomised solver was lucky before
                tol, times = tol / (RUNG if excess < 300 * ACCURACY else RUNG**2), []
                if tol < TIGHTEST:
                    raise Out(f"stalls at {excess:.0e}")
                continue
            if not times and threads < CORES and ENTRANTS[name].is_threaded:
                try:
                    threaded, excess = self.judge(name, tol, CORES, 10 * cap)
                    seconds, threads = min((seconds, 1), (threaded if excess <= ACCURACY else math.inf, CORES))
                except Out:  # not every build has threads
                    self.enter(name, self.file)
            times.append(seconds)
            if seconds > 2 * best:
                break
        return {"seconds": statistics.median(times), "tol": tol, "threads": threads}

    def prepare(self, problem):
        """Writes the problem for the workers, and starts the optimum from a tight fit of ours."""
        self.file = Path(self.folder.name, "problem.npz")
        problem.save(self.file)
        self.untimed_seconds = 1.0 + self.file.stat().st_size / 50e6
        rows = np.linspace(0, len(problem.y) - 1, min(len(problem.y), WARM_UP_ROWS)).astype(int)
        parts = {name: getattr(problem, name) for name in ("X", "y", "weights", "offset")}
        few = replace(problem, **{name: part[rows] for name, part in parts.items() if part is not None})
        few = problem if problem.has("frame") else replace(few, alphas=problem.alphas[:2])
        few.save(Path(self.folder.name, "warm-up.npz"))
        self.unit = problem.losses(problem.null_scores()).mean()
        self.optimum = np.full(len(problem.alphas), math.inf)
        # A search may choose any alpha, so its reference is the whole path.
        extras = " ".join(word for word in problem.task.extras.split() if word not in ("cv", "familiar"))
        replace(problem, task=replace(problem.task, extras=extras)).save(reference := self.file.with_stem("reference"))
        self.enter("talweg", reference)
        for k, value in self.run("talweg", 1e-9, None, 10 * self.cap)[1]:
            self.optimum[k] = value

    def race(self, problem, peers=None):
        """Each entrant's time or its reason for having none. talweg runs last, so a peer's better answer binds it."""
        self.prepare(problem)
        results, best = {}, math.inf
        for name in self.peers:
            if ENTRANTS[name].knows(problem.task) and (peers is None or name in peers):
                cap = min(self.cap, 2 * best + 0.05)
                try:
                    self.enter(name, self.file)
                    results[name] = self.measure(name, cap, best)
                    best = min(best, results[name]["seconds"])
                except Out as out:
                    if str(out) != "unsupported":
                        results[name] = {"out": str(out), "cap": cap}
        try:
            self.enter("talweg", self.file)
            ours = self.measure("talweg", 10 * self.cap)
            runs = [self.judge("talweg", None, None, 10 * self.cap) for _ in range(self.repeats)]
            if max(excess for _, excess in runs) > ACCURACY:
                raise Out("inaccurate at its default settings")
            ours["default_seconds"] = statistics.median(seconds for seconds, _ in runs)
        except Out as out:
            ours = {"out": str(out)}
        return {"talweg": ours, "peers": results}
