import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nbdev.test
import pytest
from nbdev.process import NBProcessor

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted([*ROOT.glob("nbs/*.ipynb"), *ROOT.glob("nbs/[a-z]*/*.ipynb")])
LESSONS_AND_TUTORIALS = sorted(
    [*ROOT.glob("nbs/[0-9]*.ipynb"), *ROOT.glob("nbs/tutorials/*.ipynb")]
)
SKIP_FLAGS = {"notest", "slow"}


def hides_exported_code(path):
    return any({"export", "exporti"} & cell.directives_.keys() for cell in cells_of(path))


def cells_of(path):
    return NBProcessor(path, rm_directives=False, process=True).nb.cells


# test_visible_cells.py runs every cell of these, so they need no second run here.
RUN_WITH_VISIBLE_CELLS = [path for path in LESSONS_AND_TUTORIALS if not hides_exported_code(path)]


@pytest.fixture(scope="module")
def context():
    """Starts processes that have the slow imports already done, where the platform can."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["nbdev.test", "numba", "pandas", "sklearn.datasets", "torch"])
    return context


def page(path):
    return path.resolve().relative_to(ROOT.resolve() / "nbs").with_suffix("").as_posix()


def page_id(path):
    return re.sub(r"\d+_", "", page(path))


@pytest.mark.parametrize(
    "path", [path for path in NOTEBOOKS if path not in RUN_WITH_VISIBLE_CELLS], ids=page_id
)
def test_notebook(context, path):
    with ProcessPoolExecutor(1, context) as pool:
        passed, _ = pool.submit(nbdev.test.test_nb, path, skip_flags=list(SKIP_FLAGS)).result()
    assert passed, "see the captured stderr for the failing cell"
