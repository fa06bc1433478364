"""The code that a lesson or a tutorial shows must run for a reader who sees nothing else."""

import contextlib
import re
from concurrent.futures import ProcessPoolExecutor

import pytest
from execnb.shell import CaptureShell
from fastcore.nbio import mk_cell, new_nb, write_nb
from test_notebooks import (
    LESSONS_AND_TUTORIALS,
    RUN_WITH_VISIBLE_CELLS,
    SKIP_FLAGS,
    cells_of,
    context,  # noqa: F401
    page_id,
)

TUTORIALS = [path for path in LESSONS_AND_TUTORIALS if path.parent.name == "tutorials"]


def code_cells(path):
    return [cell for cell in cells_of(path) if cell.cell_type == "code"]


def is_shown(cell):
    """nbdev removes some cells and the source of `show_doc`; Quarto obeys `echo` and `include`."""
    directives = cell.directives_
    return not (
        {"export", "exporti", "hide", "default_exp"} & directives.keys()
        or any(str(directives.get(name)).lower() == "false" for name in ("echo", "include"))
        or re.search(r"^show_doc", cell.source, re.MULTILINE)
    )


def shown_source(cell):
    return re.sub(r"(?m)^.*#\|\s*hide_line\s*$", "", cell.source)


def first_failure(path, with_hidden):
    """Run the shown cells, and return the first traceback, if any.

    Hidden cells run in their place, with names of their own: they see what the shown cells have
    defined, but the shown cells never see what they define.
    """
    shell, hidden_names = CaptureShell(path), {}
    with contextlib.chdir(path.parent):
        for cell in code_cells(path):
            if SKIP_FLAGS & cell.directives_.keys():
                continue
            if is_shown(cell):
                shell.run(shown_source(cell))
                if shell.exc:
                    return f"{shell.exc!r} in the shown cell:\n{cell.source}"
            elif with_hidden:
                hidden_names |= shell.user_ns
                try:
                    exec(cell.source, hidden_names)
                except Exception as error:
                    return f"{error!r} in the hidden cell:\n{cell.source}"
    return None


@pytest.fixture
def failure_of(context):  # noqa: F811
    def run(path, with_hidden):
        with ProcessPoolExecutor(1, context) as pool:
            return pool.submit(first_failure, path, with_hidden).result()

    return run


@pytest.mark.parametrize("path", LESSONS_AND_TUTORIALS, ids=page_id)
def test_code_runs_as_shown(failure_of, path):
    failure = failure_of(path, with_hidden=path in RUN_WITH_VISIBLE_CELLS)
    assert failure is None, failure


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        (["#| hide\nx = 1", "x"], "NameError"),
        (["#| export\nx = 1", "x"], "NameError"),
        (["#| echo: false\nx = 1", "x"], "NameError"),
        (["x = 1  #| hide_line", "x"], "NameError"),
        (["#| exports\nx = 1", "#| hide\ny = x + 1", "#| hide\nassert y == 3"], "AssertionError"),
    ],
)
def test_a_broken_page_fails(failure_of, tmp_path, sources, expected):
    path = tmp_path / "page.ipynb"
    write_nb(new_nb([mk_cell(source) for source in sources]), path)
    assert failure_of(path, with_hidden=True).startswith(expected)


@pytest.mark.parametrize("path", TUTORIALS, ids=page_id)
def test_tutorials_hide_their_assertions(path):
    shown = [shown_source(cell) for cell in code_cells(path) if is_shown(cell)]
    assert not [source for source in shown if re.search(r"\bassert", source)]
