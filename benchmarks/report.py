"""Turn results into Markdown tables and a chart.

    python benchmarks/report.py race race.json [--chart race.svg]
    python benchmarks/report.py race rows.txt [--columns columns.txt] [--defaults defaults.txt]
    python benchmarks/report.py features features.json
    python benchmarks/report.py scaling scaling.json

Tables are printed, or with --page put between the marks of their names in docs/performance.md, with the race's chart.
A race may also be text, in lines such as "data:task  talweg 0.100s = 5.00x | glmnet 0.500s | adelie 0.700s".
"""

import argparse
import json
import math
import re
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from race.verdict import Verdict, judge
from timing import format_seconds

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
ELSEWHERE = {
    "operators": "[Proximal operators](objectives.md#speed)",
    "minimize": "[`minimize`](minimize.md#beside-scipy)",
    "startup": "[`import talweg` and a first `minimize`](minimize.md#beside-scipy)",
    "read": "[The LIBSVM reader](libsvm.md#speed)",
}


def table(header, rows):
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, ["---"] * len(header), *rows])


def read_verdicts(path):
    if path.suffix == ".json":
        return {name: judge(case) for name, case in json.loads(path.read_text())["cases"].items()}
    verdicts = {}
    for name, rest in re.findall(r"^(\S+:\S+)  (.*)", path.read_text(), re.MULTILINE):
        found = re.match(r"talweg \S+s = (\S+)x \| (\S+) ([\d.]+)s", rest)
        if not found or not float(found[1]):
            raise SystemExit(f"{path}: {name} has no valid ratio: {rest}")
        ratio, theirs = float(found[1]), float(found[3])
        verdicts[name] = Verdict(theirs / ratio, None, found[2], theirs, False)  # the ratio has more digits
    return verdicts


def ratio_cell(verdict):
    """Bold where we lose."""
    if verdict is None:
        return ""
    return f"**{verdict.format_ratio()}**" if verdict.ratio < 1 and not verdict.is_bound else verdict.format_ratio()


def cells(verdict):
    if verdict is None:
        return ["", "", ""]
    ours = format_seconds(verdict.ours) if math.isfinite(verdict.ours) else "failed"
    theirs = f"{verdict.peer} {'> ' * verdict.is_bound}{format_seconds(verdict.theirs)}" if verdict.peer else "none"
    return [ours, theirs, ratio_cell(verdict)]


def mean_ratio(verdicts):
    ratios = [verdict.ratio for verdict in verdicts if verdict.peer]
    return f"{geometric_mean(ratios):.1f}" if ratios and min(ratios) else "–"


def at_defaults(verdicts):
    return {name: verdict._replace(ours=verdict.default) for name, verdict in verdicts.items() if verdict.default}


def report_race(arguments):
    found = read_verdicts(arguments.file)
    columns = {name.removesuffix(":columns"): found.pop(name) for name in list(found) if name.endswith(":columns")}
    if not found:
        found, columns = columns, {}
    series = {
        "By columns": read_verdicts(arguments.columns) if arguments.columns else columns,
        "At defaults": read_verdicts(arguments.defaults) if arguments.defaults else at_defaults(found),
    }
    series = {label: verdicts for label, verdicts in series.items() if verdicts}
    rows = [
        [f"`{name}`", *cells(found[name]), *(ratio_cell(verdicts.get(name)) for verdicts in series.values())]
        for name in sorted(found)
    ]
    rows.append(["Geometric mean", "", "", *(mean_ratio(each.values()) for each in (found, *series.values()))])
    if chart := arguments.chart or (arguments.page and PAGE.with_suffix(".svg")):
        draw(found, series, chart)
    yield "race", table(["Case", "talweg", "Fastest peer", "Ratio", *series], rows)


def draw(verdicts, series, path):
    """A bar for each case, from the ratio 1, and a mark for each other series."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    names = sorted((name for name in verdicts if verdicts[name].ratio > 0), key=lambda name: verdicts[name].ratio)
    ratios = [verdicts[name].ratio for name in names]
    figure = Figure(figsize=(8, 1.3 + 0.28 * len(names)), layout="constrained")
    ax = figure.add_subplot(xscale="log", xlabel="The fastest peer's time over talweg's, to the same accuracy")
    label = "By rows" if "By columns" in series else "Tuned"
    handles = [ax.barh(names, [ratio - 1 for ratio in ratios], 0.7, left=1, color="#8fb8de", label=label)]
    for label, others in series.items():
        marks = [others[name].ratio if name in others else math.nan for name in names]
        handles += ax.plot(marks, names, "k." if label == "By columns" else "k|", label=label, markersize=9)
        ratios += [mark for mark in marks if mark > 0]
    ticks = [0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 20, 50, 100, 200, 500]
    ax.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    ax.set(xlim=(min(1, *ratios) / 1.1, max(2, *ratios) * 1.1), ylim=(-0.6, len(names) - 0.4), axisbelow=True)
    ax.minorticks_off()
    ax.axvline(1, color="black", linewidth=0.8)
    ax.grid(axis="x", color="0.88")
    labels = [f"{verdicts[name].format_ratio()}× {verdicts[name].peer.partition('/')[0]}" for name in names]
    right = ax.secondary_yaxis("right")
    right.set_yticks(range(len(names)), labels)
    for axes in (ax, right):
        axes.spines[:].set_visible(False)
        axes.tick_params(which="both", length=0)
    figure.legend(handles=handles, loc="outside upper center", ncols=3, frameon=False)
    with rc_context({"svg.hashsalt": "talweg"}):  # the same figures give the same file
        figure.savefig(path, metadata={"Date": None})


def report_features(arguments):
    features, parts = defaultdict(dict), defaultdict(dict)
    for case, verdict in read_verdicts(arguments.file).items():
        name, _, rest = case.partition(":")
        (parts if name in ELSEWHERE else features)[name][rest] = verdict
    defaults = at_defaults({name: sizes["large"] for name, sizes in features.items() if "large" in sizes})
    rows = [
        [f"`{name}`", *cells(sizes.get("tiny")), *cells(sizes.get("large")), ratio_cell(defaults.get(name))]
        for name, sizes in features.items()
    ]
    tiny, large = (mean_ratio(each[size] for each in features.values() if size in each) for size in ("tiny", "large"))
    rows.append(["Geometric mean", "", "", tiny, "", "", large, mean_ratio(defaults.values())])
    header = ["Feature", "Tiny", "Fastest peer", "Ratio", "Large", "Fastest peer", "Ratio", "At defaults"]
    yield "features", table(header, rows)
    rows = []
    for part, verdicts in parts.items():
        worst = min(verdicts, key=lambda name: verdicts[name].ratio)
        rows.append([ELSEWHERE[part], str(len(verdicts)), ratio_cell(verdicts[worst]), worst.replace(":", ", ")])
    yield "others", table(["Feature", "Cases", "Lowest ratio", "Its case"], rows)


def report_scaling(arguments):
    parts = defaultdict(dict)
    for case, result in json.loads(arguments.file.read_text())["cases"].items():
        part, _, name = case.partition(":")
        parts[part][name] = result

    def megabytes(count):
        return f"{count / 1e6:,.0f} MB"

    def cost(fit):
        return [format_seconds(fit["seconds"]), megabytes(fit["added_bytes"])]

    def growth(name, base):
        grown = [parts["growth"][f"{name}:{side}"] for side in ("rows", "columns")]
        return [f"{fit[key] / base[key]:.1f}×" for fit in grown for key in ("seconds", "added_bytes")]

    rows = [
        [f"`{name}`", format_seconds(c["path"]), format_seconds(c["folds"]), f"{c['folds'] / c['path']:.1f}"]
        for name, c in parts["folds"].items()
    ]
    yield "folds", table(["Case", "One path", "Five folds and the final fit", "In paths"], rows)
    bases = {name.removesuffix(":base"): fit for name, fit in parts["growth"].items() if name.endswith(":base")}
    rows = [[f"`{name}`", *cost(fit), *growth(name, fit)] for name, fit in bases.items()]
    yield "growth", table(["Case", "Time", "Memory", "Rows: time", "Memory", "Columns: time", "Memory"], rows)
    rows = [
        [f"`{name}`", f"{fit['entries'] / 1e6:.0f} million", megabytes(fit["bytes"]), *cost(fit), f"{fit['support']:,}"]
        for name, fit in parts["huge"].items()
    ]
    yield "huge", table(["Model", "Non-zeros", "X", "Time", "Added memory", "Features kept"], rows)
    rows = [
        [
            *name.split(":"),
            *(f"{c[key] / 1e9:.0f}" for key in ("stream", "scipy", "rate")),
            f"{c['rate'] / c['stream']:.0%}",
        ]
        for name, c in parts["bandwidth"].items()
    ]
    yield "bandwidth", table(["X", "Product", "Plain read", "NumPy or SciPy", "talweg", "Share of a plain read"], rows)


def main():
    reports = {"race": report_race, "features": report_features, "scaling": report_scaling}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=list(reports))
    parser.add_argument("file", type=Path)
    parser.add_argument("--columns", type=Path, help="the same race with X stored by columns")
    parser.add_argument("--defaults", type=Path, help="the same race with talweg at its default settings")
    parser.add_argument("--chart", type=Path, help="where to draw the race, as SVG, PNG or PDF; needs matplotlib")
    parser.add_argument("--page", action="store_true")
    arguments = parser.parse_args()
    for name, text in reports[arguments.kind](arguments):
        if text.count("\n") == 1:  # that part was not measured
            continue
        if arguments.page:
            before, opening, rest = PAGE.read_text("utf-8").partition(f"<!-- {name} -->")
            PAGE.write_text(f"{before}{opening}\n\n{text}\n\n{rest[rest.index('<!-- end -->') :]}", "utf-8")
        else:
            print(text, end="\n\n")


if __name__ == "__main__":
    main()
