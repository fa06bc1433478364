"""How cells are read: spellings of numbers, dates and levels, and dtypes that change."""

import datetime
import decimal
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from tabptm.tables.cells import parse_numbers
from tabptm.tables.frames import as_frame
from tabptm.tables.schema import infer_schema

pytestmark = pytest.mark.filterwarnings("error")
NAN = np.nan


def column(cells, dtype=None):
    return pd.DataFrame({"x": pd.Series(cells, dtype=dtype)})


def inferred(*arguments, **options):
    schema, table = infer_schema(*arguments, **options)
    return schema, table.values


def read(fit_cells, new_cells=None, **options):
    schema, values = inferred(column(fit_cells), **options)
    return values if new_cells is None else schema.transform(column(new_cells)).values


def kind(cells):
    return infer_schema(column(cells))[0].kinds[0]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.5", " 2 ", "-3e2", ".5"], [1.5, 2, -300, 0.5]),
        (["0,66", "1,563", "3", "1,5E-3"], [0.66, 1.563, 3, 0.0015]),
        (["1,234", "987", "12,000"], [1234, 987, 12000]),
        (["1,234.5", "1,000", "1,23,456"], [1234.5, 1000, 123456]),
        (["1.234,5", "1.000", "2.000.000"], [1234.5, 1000, 2e6]),
        (["1 234,5", "1\u00a0000", "1\u202f001"], [1234.5, 1000, 1001]),
        (["1'234.5", "7"], [1234.5, 7]),
        (["$1,200.50", "-$3", "$-4", "($5)", "6 €", "\u22127"], [1200.5, -3, -4, -5, 6, -7]),
        (["46.2-", "０.８"], [-46.2, 0.8]),
        (["12%", "0,5 %"], [0.12, 0.005]),
        (["TRUE", "false", ""], [1, 0, NAN]),
        (["1", "?", "NA", "", " ", "n/a", "-", "#DIV/0!", "None", "2"], [1, *[NAN] * 8, 2]),
        ([1.234, "0,5", None, decimal.Decimal("2.5")], [1.234, 0.5, NAN, 2.5]),
        (["inf", "-Infinity", "1,5"], [np.inf, -np.inf, 1.5]),
    ],
)
@pytest.mark.parametrize("repeats", [1, 20])
def test_spellings_of_numbers(cells, numbers, repeats):
    assert_allclose(read(cells * repeats)[:, 0], numbers * repeats)
    assert_allclose(parse_numbers(pd.Series(cells * repeats)), numbers * repeats)


@pytest.mark.parametrize("text", ["1.2.3", "1,2,3", "12-34", "1_000", "0x1F", "1 2", "5more", "e5"])
def test_what_is_not_a_number(text):
    assert parse_numbers(pd.Series(["1", text])) is None


def test_an_open_column_follows_its_table():
    frame = pd.DataFrame({"a": ["1,563", "1,552"], "b": ["0,5", "0,25"], "c": ["1.200", "3.400"]})
    schema, values = inferred(frame)
    assert_array_equal(values, [[1.563, 0.5, 1200], [1.552, 0.25, 3400]])
    alone = pd.DataFrame({"a": ["1,563"], "b": ["1"], "c": ["1.200"]})
    assert_array_equal(schema.transform(alone).values, [[1.563, 1, 1200]])


def test_new_rows_saved_with_another_decimal_mark():
    points = pd.DataFrame({"a": ["1.563", "1.552"], "b": ["0.5", "0.25"]})
    commas = points.map(lambda cell: cell.replace(".", ","))
    for fitted, new in [(points, commas), (commas, points), (points.astype(float), commas)]:
        schema, values = inferred(fitted)
        assert_array_equal(schema.transform(new).values, values)


def test_a_column_keeps_its_own_decimal_mark():
    frame = pd.DataFrame({"a": ["0.5", "1.5"], "b": ["0.1", "0.2"], "c": ["0,5", "1,250"]})
    schema, values = inferred(frame)
    assert_array_equal(schema.transform(frame[1:]).values, [[1.5, 0.2, 1.25]])


def test_a_stray_word_among_numbers_is_a_gap_with_a_warning():
    with pytest.warns(UserWarning, match="'x' holds numbers.*'refused'"):
        assert_array_equal(read([*map(str, range(30)), "refused"])[:, 0], [*range(30), NAN])
    with pytest.warns(UserWarning, match="about 3"):
        assert kind(["1", "2", "3"] * 30 + ["about 3"]) == "number"
    assert kind(["0"] * 200 + ["yes"]) == "category"
    assert kind(["2", "3", "4", "5more"] * 5) == "category"


def test_bounds_and_recurring_words_keep_their_information():
    cells = [*map(str, range(1, 21)), "<1", ">20", "25+", "refused", "Refused", ""]
    values = read(cells)
    assert values[20, 0] < 1 and 20 < values[21, 0] < values[22, 0] == 25
    assert_array_equal(values[23:], [[NAN, 1], [NAN, 1], [NAN, 0]])
    assert_array_equal(read(cells, [3.0]), [[3, 0]])
    assert parse_numbers(pd.Series(["<5", ">5"])) is None


DAYS = pd.date_range("2023-12-20 06:30", periods=40, freq="31h")


@pytest.mark.parametrize(
    "style",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%y %H:%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_spellings_of_dates(style):
    schema, values = inferred(column(DAYS.strftime(style)))
    assert_allclose(values, read(DAYS))
    assert_allclose(schema.transform(column(DAYS)).values, values)
    assert_allclose(schema.transform(column(DAYS[14:15].strftime(style))).values, values[14:15])


def test_times_keep_the_training_zones_local_hour():
    utc = DAYS.tz_localize("UTC")
    tokyo = utc.tz_convert("Asia/Tokyo")
    arrow = pd.Series(tokyo).astype(pd.ArrowDtype(pa.timestamp("us", "Asia/Tokyo")))
    for same in [tokyo, tokyo.astype(str), [*tokyo[:20], *utc[20:]], arrow, DAYS.as_unit("s")]:
        assert_allclose(read(utc, same), read(utc))
    for local in (tokyo, tokyo.astype(str), arrow):
        for same in (utc, utc.astype(str), tokyo.tz_localize(None), tokyo.strftime("%F %R")):
            assert_allclose(read(local, same), read(tokyo.tz_localize(None)))
    summer_and_winter = ["2024-01-05 09:00+01:00", "2024-07-05 17:00+02:00"]
    clocks = ["2024-01-05 09:00", "2024-07-05 17:00"]
    assert_allclose(read(summer_and_winter), read(clocks))
    assert_allclose(read(clocks, summer_and_winter), read(clocks))
    assert_allclose(read(DAYS, DAYS.tz_localize("Asia/Tokyo")), read(DAYS))


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 parses no year past 2262")
def test_dates_with_gaps_and_far_years():
    dates = [datetime.date(1500, 1, 2), None, datetime.date(9999, 12, 31)]
    assert np.isnan(read(dates)).all(axis=1).tolist() == [False, True, False]
    assert_array_equal(read(pd.Series(dates, dtype=pd.ArrowDtype(pa.date32()))), read(dates))
    assert np.isnan(read(DAYS, [NAN, NAN])).all() and np.isnan(read(DAYS, [pd.NaT])).all()


@pytest.mark.parametrize("style", ["%d/%m/%Y", "%m/%d/%Y"])
def test_open_dates_are_refused_unless_they_are_a_series(style):
    months = pd.date_range("2020-01", periods=30, freq="MS")
    for series in (months, months[::3], months.delete([2, 3, 11, 17, 18, 19])):
        assert_allclose(read(series.strftime(style)), read(series))
    scattered = pd.to_datetime(["2020-01-02", "2020-01-03", "2020-01-04", "2021-01-09"])
    for dates in (DAYS[10:18], months[:12], months[1::12], scattered):
        with pytest.raises(ValueError, match="'x'.*could start with the day or the month"):
            read(dates.strftime(style))
    assert kind(["01/02/2024"] * 5) == "ignored"


def test_contradicting_dates_are_refused_by_name():
    with pytest.raises(ValueError, match="'x'.*day-first.*25/01/2024.*month-first.*01/26/2024"):
        read(["25/01/2024", "01/26/2024"])
    with pytest.raises(ValueError, match="'x'.*day first.*01/26/2024"):
        read(["25/01/2024", "02/02/2024"], ["01/26/2024"])


def test_new_dates_settle_their_own_order_if_the_training_dates_had_none():
    for fitted in (DAYS, DAYS.astype(str)):
        for style in ("%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"):
            assert_allclose(read(fitted, DAYS.strftime(style)), read(DAYS))
        with pytest.raises(ValueError, match="'x'.*01/02/2024.*day or the month"):
            read(fitted, ["01/02/2024"])


def test_times_durations_and_periods():
    assert_allclose(read(["6:30", "11:00 PM"]), read([datetime.time(6, 30), datetime.time(23)]))
    spans = pd.to_timedelta([1, None, 3], "min")
    for same in (spans, pd.Series(spans, dtype=object)):
        assert_array_equal(read(same)[:, 0], [60, NAN, 180])
    months = pd.period_range("2020-01", periods=20, freq="M")
    assert_array_equal(read(months), read(months.to_timestamp()))


def test_levels_ignore_spaces_case_and_number_spelling():
    assert read(["New York", "Oslo", "Oslo"], [" new  york", "OSLO", "Rome"]).tolist() == [
        [1],
        [0],
        [-1],
    ]
    for new in ([7, 20], [7.0, 20.0], ["007", "20.0"], pd.Categorical([7, 20])):
        assert read([7, 7, 20], new, categorical_features=["x"]).tolist() == [[0], [1]]
    assert read(["café", "tea", "tea"], ["cafe\u0301", "Tea."]).tolist() == [[1], [0]]
    assert len(np.unique(read(["AA", "Aa", "aa"] * 5))) == 3
    assert len(np.unique(read(["none", "", "some"] * 5))) == 3
    assert len(np.unique(read([2**62, 2**62 + 1], categorical_features=[0]))) == 2


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([f"{i:04}-AB" for i in range(50)], "ignored"),
        ([f"45-{i + 40}-89" for i in range(5)] * 4, "category"),
        (["may", "jun", "jul"] * 5, "category"),
        (["1.2.10", "1.2.11"] * 5, "category"),
        ([f"word{i % 7} and word{i % 11}" for i in range(50)], "text"),
        (pd.Categorical([1, 2, 3] * 5), "category"),
        (pd.cut(np.arange(20), 3), "category"),
        ([[1], [2, 3], {"a": 1}] * 10, "category"),
        (range(50), "number"),
        ([1.0, NAN] * 5, "number"),
        ([None] * 5, "ignored"),
        (["?", ""] * 5, "ignored"),
        (["same", "Same "] * 5, "ignored"),
    ],
)
def test_kinds(cells, expected):
    assert kind(cells) == expected


def test_a_numbering_is_ignored_only_if_named_like_one():
    names = ["id", "PassengerId", "customer_id", "Unnamed: 0", "paid", "humid", "year"]
    frame = pd.DataFrame({name: range(20) for name in names}).assign(shop_id=[1, 2] * 10)
    for table in (frame, frame.astype(str)):
        assert infer_schema(table)[0].kinds == ["ignored"] * 4 + ["number"] * 4


def test_text_cells_give_what_typed_cells_give():
    rng = np.random.default_rng(0)
    typed = pd.DataFrame(
        {
            "float": np.where(rng.random(40) < 0.2, NAN, rng.normal(size=40)),
            "int": rng.integers(-5, 5000, 40),
            "bool": rng.random(40) < 0.5,
            "word": rng.choice(["red", "dark blue", None], 40),
            "date": DAYS,
        }
    )
    schema, values = inferred(typed)
    for options in ({}, {"decimal": ",", "na_rep": "?"}):
        saved = io.StringIO(typed.to_csv(index=False, **options))
        text = pd.read_csv(saved, dtype=str, keep_default_na=False)
        assert_array_equal(inferred(text)[1], values)
        assert_array_equal(schema.transform(text).values, values)
        assert_array_equal(
            np.vstack([schema.transform(text[i : i + 1]).values for i in range(40)]), values
        )


@pytest.mark.parametrize("marked", ["b", ["b"], [1], [-1], [False, True], pd.Index(["b"])])
def test_ways_to_mark_categories(marked):
    frame = pd.DataFrame({"a": [1, 2, 3], "b": [1, 2, 3]})
    assert infer_schema(frame, marked)[0].n_levels.tolist() == [0, 3]


@pytest.mark.parametrize("marked", [["c"], [2], [True]])
def test_marking_what_is_not_there(marked):
    with pytest.raises(ValueError, match="categorical_features"):
        infer_schema(pd.DataFrame({"a": [1, 2], "b": [1, 2]}), marked)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "i1", "u8", "?"])
@pytest.mark.parametrize("marked", [None, [2]])
def test_a_matrix_reads_as_its_frame_does(dtype, marked):
    X = np.array([[0, 1, 1], [1, 1, 0], [2, 1, 0]], dtype, order="F")
    schema, values = inferred(as_frame(X), marked)
    assert values.dtype == np.float64 and schema.kinds[1] == "ignored"
    assert_array_equal(schema.transform(X).values, values, strict=True)
    with pytest.raises(ValueError, match="Expected 3 columns"):
        schema.transform(X[:, :2])


def test_values_never_share_memory_with_the_table():
    X = np.random.default_rng(0).normal(size=(5, 3))
    schema, values = inferred(as_frame(X))
    for each in (values, schema.transform(as_frame(X)).values, schema.transform(X).values):
        assert not np.shares_memory(each, X) and each.flags.c_contiguous and each.flags.writeable


def test_limits_are_checked_before_anything_is_copied():
    for X, unit in [
        (np.broadcast_to(0.0, (60_000_000, 1)), "rows"),
        (np.broadcast_to(0.0, (2, 30_000)), "columns"),
        (sparse.coo_array((1_000_000, 10_000)), "cells"),
    ]:
        with pytest.raises(ValueError, match=f"{unit}; the limit is"):
            as_frame(X)
