"""The shape of the package: imports run one way, and each module has its notebook."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1].resolve()
# The folders of nbs/, lowest first. Within one, the notebooks' numbers give the order.
LAYERS = [
    *("reference", "compute", "tables", "neighbors", "effects", "novelty", "views"),
    *("estimators", "training", "bench", "commands", "docs"),
]
# The folder that each of the six lessons sorts into, and the number that it follows there.
LESSONS = {
    "01_distance_metric": ("neighbors", 0),
    "02_meta_representation": ("views", 0),
    "03_models": ("estimators", 0),
    "04_pretraining": ("training", 3),
    "05_regression": ("estimators", 10),
    "06_benchmarks": ("commands", 0),
}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in ROOT.glob("tabptm/**/[a-z]*.py")
}
# Public modules whose notebooks lie in the folder of their layer.
AT_THE_TOP = {"cluster", "corpus", "explain", "predictions", "tuned"}


def notebook(module):
    path = MODULES[module]
    source = re.search(r"File to edit: (\S+\.ipynb)", path.read_text(encoding="utf-8"))[1]
    return (path.parent / source).resolve()


def place(module):
    path = notebook(module)
    if path.stem in LESSONS:
        folder, follows = LESSONS[path.stem]
        return LAYERS.index(folder), follows + 0.5
    return LAYERS.index(path.parent.name), int(path.name[:2])


def imported(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (source, *(f"{source}.{alias.name}" for alias in node.names))


def test_imports_run_one_way():
    pairs = [(module, used) for module in MODULES for used in imported(module) if used in MODULES]
    assert len(pairs) > len(MODULES)
    assert [(module, used) for module, used in pairs if place(used) >= place(module)] == []


def test_the_package_mirrors_the_notebooks():
    assert {path.stem for path in ROOT.glob("nbs/[0-9]*.ipynb")} == LESSONS.keys()
    for module in MODULES:
        path = notebook(module)
        name = path.stem[3:]
        folder = [] if path.stem in LESSONS or name in AT_THE_TOP else [path.parent.name]
        assert path.is_file() and module == ".".join(["tabptm", *folder, name])
