import ast
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nbdev.test
import pytest

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted([*ROOT.glob("nbs/*.ipynb"), *ROOT.glob("nbs/[a-z]*/*.ipynb")])


@pytest.fixture(scope="module")
def context():
    """Starts processes that have the slow imports already done, where the platform can."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["nbdev.test", "numba", "pandas", "sklearn.datasets", "torch"])
    return context


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: re.sub(r"^\d+\w?_", "", path.stem))
def test_notebook(context, path):
    with ProcessPoolExecutor(1, context) as pool:
        passed, _ = pool.submit(nbdev.test.test_nb, path, skip_flags=["notest", "slow"]).result()
    assert passed, "see the captured stderr for the failing cell"


def test_modules_import_only_from_earlier_notebooks():
    sources = {
        path.stem: path.read_text(encoding="utf-8") for path in ROOT.glob("tabptm/[a-z]*.py")
    }
    notebooks = {name: re.search(r"File to edit: (\S+)", code)[1] for name, code in sources.items()}
    for name, code in sources.items():
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.ImportFrom) and (node.level or "tabptm" in node.module):
                module = (node.module or "").removeprefix("tabptm").lstrip(".")
                for used in {module or alias.name for alias in node.names} & sources.keys():
                    assert notebooks[used] < notebooks[name], f"{name} imports {used}"
