"""The direction of imports within the Cython code, which import-linter cannot read."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

CORE = Path(__file__).parents[1] / "src" / "talweg" / "_core"
# A folder imports only from itself and from the lines below its own.
LAYERS = [
    {"stochastic"},
    {"engine", "methods"},
    {"objectives", "constraints"},
    {"algorithms", "losses", "matrix", "penalties", "io"},
    {"runtime"},
]
HELPERS = {"_checks", "_threads"}  # all that is used of the Python package


def find_imports():
    """Pairs of importer and imported, both named from within the package."""
    pairs = set()
    for file in [*CORE.rglob("*.pyx"), *CORE.rglob("*.pxd")]:
        names = re.findall(r"^\s*(?:from|c?import) talweg\.?([\w.]*)", file.read_text(encoding="utf-8"), re.MULTILINE)
        pairs |= {(f"_core.{file.parent.name}.{file.stem}", name) for name in names}
    assert pairs
    return pairs


def test_folders_import_downwards():
    depths = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}
    for importer, imported in find_imports():
        if imported not in HELPERS:
            assert imported.startswith("_core."), f"{importer} imports {imported}"
            upper, lower = importer.split(".")[1], imported.split(".")[1]
            assert upper == lower or depths[upper] < depths[lower], f"{importer} imports {imported}"


def test_modules_have_no_cycle():
    order = TopologicalSorter()
    for importer, imported in find_imports():
        order.add(importer, imported)
    order.prepare()  # raises CycleError
