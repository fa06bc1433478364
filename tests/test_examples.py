"""Each public class, method and function has an example in its docstring, and the example holds."""

import doctest
import inspect

import pytest

import tabptm
from tabptm.docs.public import PUBLIC, own_methods


def run_example(symbol, names):
    """Run a docstring's example among these names, and return them with those that it adds."""
    text, label = inspect.getdoc(symbol), symbol.__qualname__
    example = doctest.DocTestParser().get_doctest(text, names, label, None, None)
    failed, attempted = doctest.DocTestRunner().run(example, clear_globs=False)
    assert attempted, f"{label} has no example"
    assert not failed, f"the example of {label} fails; see the captured stdout"
    return example.globs


def test_the_reference_covers_the_package():
    assert set(tabptm.__all__) <= {symbol.__name__ for symbol in PUBLIC}


@pytest.mark.parametrize("symbol", PUBLIC, ids=lambda symbol: symbol.__name__)
def test_examples(symbol, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_example(symbol, {})
    for method in own_methods(symbol).values():  # each continues from its class's example
        run_example(method, names)
