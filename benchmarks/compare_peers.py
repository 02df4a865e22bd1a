"""Race talweg against the installed peers, to the same accuracy, on generated data or your own files.

    python benchmarks/compare_peers.py                                    # some generated cases
    python benchmarks/compare_peers.py rcv1.svm.bz2:logistic-l1 my.npz:lasso-path --environments ~/venvs/adelie
    python benchmarks/report.py race race.json --chart race.svg

A case is DATA:TASK. DATA is a LIBSVM file, an .npz file (see race/data.py), or a generated set. Tasks are defined in
race/tasks.py.
"""

from pathlib import Path

from race.data import GENERATED, load
from race.options import chosen_peers, make_parser, make_referee
from race.problems import pose
from race.tasks import TASKS
from race.verdict import describe
from timing import record

CASES = ["text:lasso", "text:logistic-l1", "text:logistic-l2", "text:svm", "text:lasso-path", "one-hot:lasso"]
CASES += ["one-hot:poisson-enet", "tall:lasso-path", "tall:logistic-l1", "wide:lasso-path"]


def main():
    parser = make_parser(__doc__, "race.json", cap=20.0)
    parser.epilog = f"Generated sets: {', '.join(GENERATED)}."
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--layout", choices=["rows", "columns"], default="rows", help="CSR or C; CSC or Fortran")
    arguments = parser.parse_args()
    cases = [case.rpartition(":")[::2] for case in arguments.cases]
    for source, task in cases:
        if task not in TASKS:
            parser.error(f"{task!r} is not a task; choose from {', '.join(TASKS)}")
        if source not in GENERATED and not Path(source).is_file():
            parser.error(f"{source!r} is neither a file nor one of {', '.join(GENERATED)}")
    with make_referee(arguments) as referee:
        print("Peers:", ", ".join(referee.peers))
        for source, task in cases:
            case = f"{Path(source).name.partition('.')[0]}:{task}" + ":columns" * (arguments.layout == "columns")
            result = referee.race(pose(task, *load(source), arguments.layout), chosen_peers(arguments, case))
            record(arguments.output, case, result, referee.versions)
            print(describe(case, result), flush=True)


if __name__ == "__main__":
    main()
