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


def page(path):
    return path.resolve().relative_to(ROOT.resolve() / "nbs").with_suffix("").as_posix()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: re.sub(r"\d+_", "", page(path)))
def test_notebook(context, path):
    with ProcessPoolExecutor(1, context) as pool:
        passed, _ = pool.submit(nbdev.test.test_nb, path, skip_flags=["notest", "slow"]).result()
    assert passed, "see the captured stderr for the failing cell"
