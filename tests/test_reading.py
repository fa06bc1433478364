"""No column is lost or misread in silence, and a new table is read as the training table was."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tabptm import TabPTMClassifier, TabPTMRegressor
from tabptm.tables.frames import as_frame
from tabptm.tables.schema import infer_schema

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
AMOUNTS = np.random.default_rng(0).uniform(1, 900, 60).round(2)
SPANS = pd.to_timedelta(AMOUNTS, "h").round("min")
DAYS = pd.Timestamp("2001-01-01") + pd.to_timedelta(np.arange(60) * 47, "D")


def column(cells):
    return pd.DataFrame({"x": cells})


def read(cells, new=None, **options):
    """The values of the training cells or, if there are any, of the new ones."""
    schema, table = infer_schema(column(cells), **options)
    return (table if new is None else schema.transform(column(new))).values


def first(*arguments, **options):
    return read(*arguments, **options)[:, 0].tolist()


def kind(cells):
    return infer_schema(column(cells))[0].kinds[0]


@pytest.mark.parametrize(
    "style", ["{} CHF", "USD{}", "R$ {}", "{}kg", "{} m²", "{}°C", "{} mg/dL", "{} l/100km", "{}円"]
)
def test_a_number_with_a_unit(style):
    cells = [style.format(amount) for amount in AMOUNTS]
    assert_allclose(first(cells), AMOUNTS)
    assert first(cells, [style.format(5).upper(), "6", 7]) == [5, 6, 7]


@pytest.mark.parametrize("style", ["-{} EUR", "EUR -{}", "-EUR {}", "({} EUR)", "({})"])
def test_a_negative_amount(style):
    assert_allclose(first([style.format(amount) for amount in AMOUNTS]), -AMOUNTS)


def test_another_unit_is_not_taken_for_the_columns_own():
    with pytest.warns(UserWarning, match="'12 lb'"):
        assert np.isnan(first([f"{amount} kg" for amount in AMOUNTS], ["12 lb"])[0])
    assert kind([f"{amount} {'kg' if amount > 400 else 'g'}" for amount in AMOUNTS]) != "number"


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        *[("₩{}", "number"), ("{} years", "number"), ("B{}", "category")],
        *[("Store {}", "category"), ("0{}A", "category")],
        *[("{} Jan 2020", "date"), ("{}Jan20", "date"), ("{}/01/2020", "date")],
    ],
)
def test_whole_numbers_among_letters(style, expected):
    assert kind([style.format(i) for i in range(1, 25)] * 3) == expected


@pytest.mark.parametrize(
    "write",
    [
        str,
        pd.Timedelta.isoformat,
        lambda span: str(span.to_pytimedelta()),
        lambda span: f"{span // pd.Timedelta('1h')}:{span.components.minutes:02}",
        lambda span: f"{span // pd.Timedelta('1h')} hr {span.components.minutes} min",
    ],
)
def test_durations(write):
    cells = list(map(write, SPANS))
    for fitted, new in [(cells, None), (cells, SPANS), (SPANS, cells)]:
        assert_allclose(first(fitted, new), SPANS.total_seconds())


def test_what_else_is_a_duration():
    assert_allclose(first((-SPANS).astype(str)), -SPANS.total_seconds())
    assert first(["59:30", "1:02:10"]) == [3570, 3730]
    clocks = [f"{minute // 60}:{minute % 60:02}" for minute in range(1440)]
    assert kind(clocks) == "date" and first([*clocks, "25:00"])[-1] == 25 * 3600


@pytest.mark.parametrize("frequency", ["W", "M", "Q"])
def test_periods(frequency):
    periods = DAYS.to_period(frequency)
    for cells in (periods, periods.astype(str)):
        assert_array_equal(read(cells), read(periods.start_time))


@pytest.mark.parametrize("style", ["%m/%Y", "%Y/%m", "%YM%m", "%b %Y"])
def test_months(style):
    assert_array_equal(read(DAYS.strftime(style)), read(DAYS.to_period("M")))


def test_vectors_and_tags():
    vectors = np.column_stack([AMOUNTS, -AMOUNTS])
    in_arrow = pd.Series(vectors.tolist(), dtype=pd.ArrowDtype(pa.list_(pa.float64(), 2)))
    for cells in (list(vectors), vectors.tolist(), list(map(str, vectors.tolist())), in_arrow):
        assert_array_equal(read(cells), vectors)
    tags = [["red", "big"], ["big"], ["old", "red"], ["old"]] * 15
    schema, _ = infer_schema(column(tags))
    new = schema.transform(column([["big", "old"]]))
    assert schema.kinds == ["text"] and new.bags[0].words.nnz == 2


@pytest.mark.parametrize(
    "dress",
    [
        list,
        lambda codes: [code + 10**25 for code in codes],
        lambda codes: [*map(str, codes[:-1]), "n/a"],
        lambda codes: pd.array([*codes[:-1], None], "Int64"),
        lambda codes: as_frame(pl.DataFrame({"x": pl.Series(codes, dtype=pl.Int128)}))["x"],
    ],
)
def test_long_codes_stay_distinct(dress):
    assert len(set(first(dress([10**18 + i % 5 for i in range(60)]))[:-1])) == 5


@pytest.mark.parametrize(
    ("fitted", "cell", "number"),
    [
        ([800, 950, 4000], "1.800", 1800),
        ([800, 950, 4000], "1,250", 1250),
        ([0.5, 2.25, 8.0], "1.800", 1.8),
        ([0.5, 2.25, 8.0], "1,250", 1.25),
        (["0,5", "4.000,25"], "1.800", 1800),
        (["0.5", "4,000.25"], "1,250", 1250),
    ],
)
def test_the_training_column_settles_the_mark(fitted, cell, number):
    for neighbours in ([], ["7"], ["7"] * 30):
        assert first(fitted, [cell, *neighbours])[0] == number


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        ([0.5, 4000.0], ["1,250"]),  # either is in range
        ([2, 4000], ["1.250"]),
        (["800.5", "4000.25"], ["1.250"]),  # the mark says one thing, the range another
        (["0.5", "4000.25"], ["1,250", "0,5"]),  # the next row contradicts the training column
        (["0,5", "4000,25"], ["1.250", "0.5"]),
        ([40.5, 900.0], ["2,687", "140,010"]),  # the range reads one comma in two ways
    ],
)
def test_a_mark_that_stays_open_is_refused(fitted, new):
    with pytest.raises(ValueError, match=f"'x': '({'|'.join(new)})' could be"):
        read(fitted, new)


def test_another_column_can_contradict_the_mark():
    schema, _ = infer_schema(pd.DataFrame({"a": ["0.5", "4000.25"], "b": ["0.5", "2"]}))
    with pytest.raises(ValueError, match="'a'.*could be 1250 or 1.25"):
        schema.transform(pd.DataFrame({"a": ["1,250"], "b": ["0,5"]}))


@pytest.mark.parametrize(
    "answers", [("Yes", "No"), ("y", "n"), (True, False), (1, 0), ("TRUE", "FALSE")]
)
def test_any_spelling_of_yes_and_no(answers):
    yes, no = first(answers * 5)[:2]
    assert first(answers * 5, ["true", "YES", "Y", 1, "False", "no", 0]) == [yes] * 4 + [no] * 3


def test_f_is_not_false_beside_m():
    assert first(["M", "F"] * 5, ["f", "false"]) == [0, -1]


@pytest.mark.parametrize(
    "cell", ["16/10/01", "16-Oct-01", "16 OCTOBER 2001", "20011016", 20011016, "37180", 37180.0]
)
def test_any_spelling_of_a_new_date(cell):
    assert_array_equal(read(DAYS, [cell]), read(DAYS, [pd.Timestamp("2001-10-16")]))


@pytest.mark.parametrize("placeholder", [[], ["2200-12-31"]])
def test_a_short_year_falls_among_the_training_dates(placeholder):
    births = [*pd.date_range("1900", "1960", 30).strftime("%F"), *placeholder]
    assert first(births, ["25/03/55", "25/03/01"]) == first(births, ["1955-03-25", "1901-03-25"])


def test_dates_are_refused_where_training_had_numbers():
    with pytest.raises(ValueError, match="'x'.*held numbers.*'2001-01-01'"):
        read(range(37_000, 37_060), DAYS.astype(str))


@pytest.mark.parametrize("name", ["NA", "None", "Null"])
def test_a_name_beside_real_gaps(name):
    cells = [name, "Europe", None] * 5
    assert len(set(first(cells))) == 3 and first(cells, [name, "?"]) == first(cells)[:3:2]


def test_na_that_pandas_has_read_as_a_gap():
    regions = ["NA", "Europe", "Asia"] * 5
    assert first(regions, [None]) == first(regions)[:1]


@pytest.mark.parametrize(
    "codes", [("1.1", "1.10"), ("1.10", "1.100"), ("7", "007"), ("250", "250.0")]
)
def test_declared_levels_stay_apart(codes):
    for cells, options in [
        (codes * 5, {"categorical_features": [0]}),
        (pd.Categorical(codes * 5), {}),
    ]:
        levels = first(cells, **options)[:2]
        assert levels[0] != levels[1] and first(cells, codes[::-1], **options) == levels[::-1]


PLANS = pd.DataFrame(
    {
        "id": [f"C{i:03}" for i in range(60)],
        "plan": ["basic", "plus", "gold"] * 20,
        "<b>weight": [f"{amount} kg" for amount in AMOUNTS],
        "country": "NO",
    }
)
FEES = np.tile([100, 500, 900], 20) + AMOUNTS


@pytest.fixture(scope="module")
def model():
    return TabPTMRegressor().fit(PLANS, FEES)


def test_the_schema_shows_how_each_column_is_read(model):
    lines = repr(model.schema_).splitlines()[2:]
    notes = ["an identifier", "3 levels", "written as #kg", "the same in every row"]
    for line, name, note in zip(lines, PLANS, notes, strict=True):
        assert line.startswith(name) and note in line
    assert "&lt;b&gt;weight" in model.schema_._repr_html_()


@pytest.mark.parametrize(("name", "cell"), [("plan", "GLD"), ("plan", None), ("<b>weight", "")])
def test_a_lost_column_is_named_if_it_matters(model, name, cell):
    with pytest.warns(UserWarning, match=f"Most cells of '{name}'"):
        model.predict(PLANS.assign(**{name: cell}))
    assert_array_equal(model.predict(PLANS.assign(id=None, country="SE")), model.predict(PLANS))


def test_one_row_as_a_dict(model):
    assert_array_equal(model.predict(PLANS.iloc[2].to_dict()), model.predict(PLANS[2:3]))
    assert as_frame({"a": [1, 2], "b": 3}).shape == (2, 2)


@pytest.mark.parametrize("estimator", [TabPTMClassifier, TabPTMRegressor])
def test_two_targets_are_pointed_to_the_wrappers(estimator):
    with pytest.raises(ValueError, match="MultiOutputRegressor or MultiOutputClassifier"):
        estimator().fit(PLANS, np.column_stack([FEES > 900, FEES > 500]))


@pytest.mark.parametrize("estimator", [TabPTMClassifier, TabPTMRegressor])
def test_huge_weights_count_by_their_ratios(estimator):
    weights, y = np.tile([1, 1.5], 30), FEES > 900
    fitted = [estimator().fit(PLANS, y, sample_weight=weights * size) for size in (1, 1e308)]
    assert_allclose(*(each.predict(PLANS).astype(float) for each in fitted), atol=1e-3)
