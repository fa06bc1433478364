"""Any table either predicts finite values or is refused by name; what fit takes, predict takes."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tabptm
from tabptm.tables.cells import parse_numbers
from tabptm.tables.schema import infer_schema

pytestmark = pytest.mark.filterwarnings("ignore:Column .* are read as missing")
seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)

TYPED_LOOKING = st.text("0123456789.,-/:e% ", max_size=10)
DATE_TEXT = st.builds(
    lambda day, style: day.strftime(style), st.dates(), st.sampled_from(["%d/%m/%Y", "%m/%d/%y"])
)
CELLS = [
    (st.floats(), "float64"),
    (st.floats(width=16), "float16"),
    (st.integers(-(2**63), 2**63 - 1), "int64"),
    (st.none() | st.integers(0, 3), "Int8"),
    (st.none() | st.booleans(), "boolean"),
    (st.none() | st.sampled_from(["a", "A ", "b", "?"]), "category"),
    (st.none() | st.text(max_size=12), "string"),
    (st.lists(st.sampled_from(["red", "big", "old", "car"]), max_size=5).map(" ".join), "string"),
    (st.none() | st.datetimes(), "datetime64[us]"),
    (st.none() | st.dates() | st.times(), object),
    (st.none() | st.timedeltas(), object),
    (TYPED_LOOKING, object),
    (DATE_TEXT, object),
    (
        st.floats()
        | st.integers()
        | st.decimals(allow_nan=False)
        | st.binary()
        | st.lists(st.none()),
        object,
    ),
]


@st.composite
def frames(draw, n_columns=None):
    n_rows = draw(st.integers(1, 24))
    kinds = [draw(st.sampled_from(CELLS)) for _ in range(n_columns or draw(st.integers(1, 4)))]
    columns = [
        pd.Series(draw(st.lists(cells, min_size=n_rows, max_size=n_rows)), dtype=dtype)
        for cells, dtype in kinds
    ]
    return pd.DataFrame({f"c{j}": column for j, column in enumerate(columns)})


def unless_dates_conflict(call, *arguments):
    """The call's result, or None after the one refusal that a table's cells may cause."""
    try:
        return call(*arguments)
    except ValueError as error:
        assert "Cannot read column 'c" in str(error) and "YYYY-MM-DD" in str(error)
        return None


@settings(seeded, max_examples=100)
@given(frames(n_columns=2), frames(n_columns=2))
def test_a_schema_reads_its_own_table_and_any_other(frame, other):
    if fitted := unless_dates_conflict(infer_schema, frame):
        schema, table = fitted
        np.testing.assert_array_equal(schema.transform(frame).values, table.values)
        read = unless_dates_conflict(schema.transform, other)
        assert read is None or read.values.shape == (len(other), table.values.shape[1])


@settings(seeded, max_examples=60)
@given(frames(), st.sampled_from(["full", "paper"]), st.booleans(), st.data())
def test_whatever_fit_accepts_predicts_finite_values(frame, variant, classify, data):
    targets = st.integers(0, 3) if classify else st.floats(-1e30, 1e30)
    y = data.draw(st.lists(targets, min_size=len(frame), max_size=len(frame)))
    model = (tabptm.TabPTMClassifier if classify else tabptm.TabPTMRegressor)(variant=variant)
    if unless_dates_conflict(model.fit, frame, y) is None:
        return
    for rows in (frame, data.draw(frames(frame.shape[1]))):
        result = unless_dates_conflict(model.predict_proba if classify else model.predict, rows)
        assert (result is None and rows is not frame) or np.isfinite(result).all()
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        loaded = tabptm.load(Path(folder, "model"))
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))


@settings(seeded, max_examples=100)
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_amounts_survive_any_national_spelling(cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    np.testing.assert_array_equal(parse_numbers(pd.Series(cells)), np.array(cents) / 100)
