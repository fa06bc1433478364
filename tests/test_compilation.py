"""The cache of compiled code, tried on a copy of the package in processes of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tabptm

LOOPS = {
    "inner": "@compiled\ndef inner():\n    return 1\n",
    "outer": "from tabptm.inner import inner\n@compiled\ndef outer():\n    return inner()\n",
}
CALL = "from tabptm.outer import outer; print(outer(), len(outer.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    """The package, plus a compiled function that calls one in another file."""
    copy, skipped = tmp_path / "tabptm", shutil.ignore_patterns("__pycache__", "weights")
    shutil.copytree(Path(tabptm.__file__).parent, copy, ignore=skipped)
    for name, source in LOOPS.items():
        (copy / f"{name}.py").write_text(f"from .compute.compilation import compiled\n{source}")
    return copy


def run(package, code=CALL, **settings):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": str(package.parent / "user"), **settings}
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).split()


def cached_in(package):
    return {path.relative_to(package.parent).parts[0] for path in package.parent.rglob("*.nbi")}


def test_code_is_kept_outside_the_package_until_any_loop_changes(package):
    assert (run(package), run(package)) == (["1", "0"], ["1", "1"])
    inner = package / "inner.py"
    inner.write_text(inner.read_text().replace("return 1", "return 2"))
    assert run(package) == ["2", "0"]
    assert cached_in(package) == {"user"}


def test_numbas_own_folder_is_honoured(package):
    run(package, NUMBA_CACHE_DIR=str(package.parent / "chosen"))
    assert cached_in(package) == {"chosen"}


def test_loops_compile_with_nowhere_to_write(package):
    (package.parent / "user").touch()  # a file, so no folder can be made in it
    assert run(package) == ["1", "0"] and not cached_in(package)


def test_the_users_own_code_is_cached_where_numba_puts_it(package):
    own = "import numba\n@numba.njit(cache=True)\ndef own():\n    return 3\n"
    (package.parent / "own.py").write_text(own)
    run(package, f"{CALL}; import own; own.own()")
    assert cached_in(package) == {"user", "__pycache__"}
