"""Files as people save them give the clean file's table, or an error that names the cause."""

import datetime
import gzip

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from tabptm.tables.files import ReadOptions, match_names, read_chunks, read_table
from tabptm.tables.labelled import split_target
from tabptm.tables.output import check_output, write_chunks

HEADER = ["code", "café", "weight", "late"]
ROWS = [
    [f"{i:03}", ["Crème brûlée", "Größe", "Señor"][i % 3], f"{i}.5", ["Yes", "No"][i % 2]]
    for i in range(30)
]


def text(rows=ROWS, header=HEADER, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in [header, *rows])


def quoted(separator):
    header, *rows = ([f'"{cell}"' for cell in row] for row in [HEADER, *ROWS])
    return text(rows, header, separator)


def read(tmp_path, content, name="table.csv", **options):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, ReadOptions(**options))


def assert_clean(table):
    assert list(table.columns) == HEADER
    assert table.to_numpy().tolist() == ROWS


SAME_TABLE = {
    "clean": text(),
    "semicolons": text(separator=";"),
    "tabs": text(separator="\t"),
    "pipes": text(separator="|"),
    "spaces": text(separator=" , "),
    "quoted": quoted(","),
    "quoted after a space": quoted(", "),
    "CRLF": text(end="\r\n"),
    "CR": text(end="\r"),
    "no last line end": text().rstrip(),
    "BOM": text().encode("utf-8-sig"),
    "UTF-16": text(separator="\t").encode("utf-16"),
    "Windows-1252": text().encode("cp1252"),
    "NUL padding": text().replace("Yes", "Yes\0", 1),
    "title": "Deliveries, March\n\n" + text(),
    "padded title": "Deliveries;;;\n;;;\n" + text(separator=";"),
    "sep line": "sep=;\n" + text(separator=";"),
    "export details": "Exported,2024-03-01\nSource,depot\n" + text(),
    "group names": "Order,,Outcome,\n" + text(),
    "units": text([["", "", "kg", ""], *ROWS]),
    "totals": text([*ROWS, ["Total", "", "450", ""]]),
    "empty rows": text([*ROWS[:3], [""], ["  "], [""] * 4, *ROWS[3:], [""] * 4]),
    "separator after each row": text([[*row, ""] for row in ROWS]),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_resaved_file_gives_the_clean_table(tmp_path, content):
    assert_clean(read(tmp_path, content))


def test_compressed_text(tmp_path):
    assert_clean(read(tmp_path, gzip.compress(text().encode()), "table.csv.gz"))


def test_options_override_detection(tmp_path):
    table = read(tmp_path, "a:b\nж:1\n".encode("cp1251"), encoding="cp1251", separator=":")
    assert table.to_dict("list") == {"a": ["ж"], "b": ["1"]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_first_accent_far_into_the_file(tmp_path, encoding):
    content = "name,n\n" + "plain,1\n" * 40_000 + "Café,2\n"
    assert read(tmp_path, content.encode(encoding))["name"].iloc[-1] == "Café"


def test_quotes_protect_separators_and_line_breaks(tmp_path):
    table = read(tmp_path, 'note,n\n"a, ""b""\nc",1\n5" disk,2\n')
    assert table["note"].tolist() == ['a, "b"\nc', '5" disk']


@pytest.mark.parametrize(
    "content",
    [
        "kind,n\nPart,1\nPart,5\nTotal,2\n",  # not a sum
        "kind,n\nred,?\nblue,5\nblue,2\n",  # a gap, not a unit
        "a,b\n?,?\n1,5\n3,2\n",
        "a\n1\n2\n3\n",
    ],
)
def test_rows_that_only_resemble_decoration_stay(tmp_path, content):
    assert len(read(tmp_path, content)) == 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", text([*ROWS, ["1", "2"]]), "line 32 has 2 cell"),
        ("t.csv", text([*ROWS, ["1", "a", "2", "5", "No"]]), "line 32 has 5 cell"),
        ("t.csv", text([ROWS[0], ["1", "a", "2", '"No'], *ROWS]), "line 3 has an unclosed"),
        ("t.csv", "a,b,a\n1,2,3\n", "more than one column is called 'a'"),
        ("t.csv", b"PK\x03\x04" + bytes(range(32)) * 9, "not text"),
        ("t.xlsx", text(), "not a readable workbook"),
        ("t.parquet", text(), "t.parquet"),
    ],
    ids=range(8),
)
def test_broken_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content, name)


def test_chunks_add_up_to_the_table(tmp_path):
    rows = ROWS * 20
    whole = read(tmp_path, text([*rows, ["Total", "", "9000", ""]]))
    chunks = list(read_chunks(tmp_path / "table.csv", chunk_cells=400))
    assert len(chunks) >= 5 and max(map(len, chunks)) <= 200
    assert pd.concat(chunks).to_numpy().tolist() == whole.to_numpy().tolist() == rows


def test_workbook_cells_become_text(tmp_path):
    book = Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [
        ["Title"],
        [],
        ["n", "code", "day", "ok"],
        [12, "007", datetime.date(2024, 2, 1), True],
    ]:
        sheet.append(row)
    sheet.append([0.5, "012", datetime.date(2024, 2, 2), False])
    book.create_sheet("Other").append(["x", "y"])
    book.save(tmp_path / "book.XLSX")

    assert read_table(tmp_path / "book.XLSX").to_numpy().tolist() == [
        ["12", "007", "2024-02-01", "TRUE"],
        ["0.5", "012", "2024-02-02", "FALSE"],
    ]
    assert list(read_table(tmp_path / "book.XLSX", ReadOptions(sheet="other"))) == ["x", "y"]


def test_parquet_folder_keeps_order_types_and_partitions(tmp_path):
    (tmp_path / "year=2024").mkdir()
    (tmp_path / "_SUCCESS").touch()
    for i in range(12):
        part = pd.DataFrame({"id": pd.array([2**60 + i, None], "Int64")}, index=[7, 3])
        part.to_parquet(tmp_path / "year=2024" / f"part.{i}.parquet")
    table = read_table(tmp_path)
    assert list(table.columns) == ["id", "year"]
    assert table["id"].dropna().tolist() == [2**60 + i for i in range(12)]

    pd.DataFrame({"other": [1]}).to_parquet(tmp_path / "year=2024" / "part.12.parquet")
    with pytest.raises(ValueError, match="differ in columns"):
        read_table(tmp_path)


def test_names_match_loosely_but_never_by_guess():
    assert match_names(["life_expectancy", "x"], ["Life expectancy ", "X", "x"]) == [
        "Life expectancy ",
        "x",
    ]
    for wanted, names in [(["x", "X"], ["x"]), (["ab"], ["Ab", "aB"]), (["Churm"], ["Churn"])]:
        with pytest.raises(ValueError, match=f"nearest are '{names[0]}'"):
            match_names(wanted, names)


def target(cells, feature="1", **options):
    return split_target(pd.DataFrame({"x": feature, "y": cells}), "y", **options)


@pytest.mark.parametrize(
    ("cells", "task", "y"),
    [
        (["Yes", "No", None, "?", "NA"], "classification", ["Yes", "No"]),
        (["NA", "EU", "None"], "classification", ["NA", "EU", "None"]),
        (["1", "1", "1.0", "0", "-"], "classification", ["1", "1", "1", "0"]),
        (["Yes"] * 10 + ["yes", "YES."], "classification", ["Yes"] * 12),
        (["AA", "AA", "Aa", "aa"], "classification", ["AA", "AA", "Aa", "aa"]),
        ([f"{i:03}" for i in range(20)], "classification", [f"{i:03}" for i in range(20)]),
        ([True, False], "classification", [True, False]),
        ([0.5, 1.5] * 4, "regression", [0.5, 1.5] * 4),
        ([3, 7, 7], "classification", [3, 7, 7]),
        (list(range(10)) * 2, "classification", list(range(10)) * 2),
        (list(range(11)) * 2, "regression", list(range(11)) * 2),
        (["250", "310", "199", "250"], "regression", [250, 310, 199, 250]),
        (["1,5", "2,25", "1.000,5", "NA", "inf"], "regression", [1.5, 2.25, 1000.5]),
    ],
)
def test_target_and_task(cells, task, y):
    table = target(cells)
    assert (table.task, table.y.tolist(), len(table.X)) == (task, y, len(y))


def test_other_columns_settle_the_targets_decimal_mark():
    cells = ["1,563", "1,552", "1,540"]
    assert target(cells, feature="0,5", task="regression").y[0] == 1.563
    assert target(cells, feature="0.5", task="regression").y[0] == 1563
    assert target(cells, feature="5", task="regression").y[0] == 1563


def test_a_word_among_numbers_does_not_make_them_classes():
    with pytest.raises(ValueError, match="'approx 12'"):
        target([*map(str, np.arange(30) / 4), "approx 12"])


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="2,001 classes"):
        target([f"id-{i}" for i in range(2001)])


def test_skipped_rows_are_counted(tmp_path, caplog):
    split_target(read(tmp_path, "x,y\n1,a\n,\n2,\n3,?\n4,b\n\n\n"), "y")
    assert "Skipped 1 empty row(s)" in caplog.text and "Skipped 2 row(s) without" in caplog.text


def test_exported_row_index_is_no_feature(tmp_path):
    table = read(tmp_path, ",x,y,\n0,5,a,\n1,6,b,\n")
    assert list(split_target(table, "y").X) == ["x"]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_stay_text(tmp_path, dtype):
    cells = ["=1+1", "+A1", "-A1", "@x", "\t=1", "a\r=1", "-3", "007"]
    write_chunks([pd.DataFrame({"=h": pd.Series(cells, dtype=dtype)})], tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", dtype=str).to_dict("list")
    assert written == {"'=h": ["'=1+1", "'+A1", "'-A1", "'@x", "'\t=1", "a\n=1", "-3", "007"]}


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_written_chunks_read_back(tmp_path, suffix):
    read(tmp_path, "id,n\n" + ",1\n" * 300 + "007,2\n")  # the first chunk has no id at all
    chunks = read_chunks(tmp_path / "table.csv", chunk_cells=100)
    write_chunks(chunks, tmp_path / f"out{suffix}")
    table = read_table(tmp_path / f"out{suffix}")
    assert len(table) == 301 and table["id"].dropna().tolist() == ["007"]


def test_no_spelling_of_an_input_can_be_the_output(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("a\n1\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ["in.csv", "soft.csv", "hard.csv", f"../{tmp_path.name}/in.csv"]:
        with pytest.raises(ValueError, match="would change the input"):
            check_output(tmp_path / name, [source])
    with pytest.raises(ValueError, match="would change the input"):
        check_output(tmp_path / "out.parquet", [tmp_path])


SALES = [[f"shop {i % 7}", str(i * 37 % 50 + 1), f"{100 + i * 7919 % 800}.25"] for i in range(30)]
SOLD, TAKEN = (sum(float(row[j]) for row in SALES) for j in (1, 2))
SUMS = ["Summe", f"{SOLD:.0f}", f"{TAKEN:.2f}"]
MEANS = ["Mean", f"{SOLD / 30:.1f}", f"{TAKEN / 30:.2f}"]


def sales(*rows, separator=","):
    return text(rows, ["shop", "sold", "taken"], separator)


@pytest.mark.parametrize(
    "ending",
    [
        [SUMS],
        [["", "", SUMS[2]]],
        [["合計", SUMS[1], f'"${TAKEN:,.0f}"']],
        [["All", f"{SOLD / 30:.1f}", SUMS[2]]],
        [["Total", "", f"{TAKEN + 500}"]],  # of more rows than are shown
        [SUMS, [""], ["Source: the tills"], ["Printed", "2024", ""]],
        [MEANS],
        [MEANS, SUMS],
        [SUMS, MEANS],
    ],
    ids=[
        "labelled",
        "bare",
        "rounded",
        "beside a mean",
        "filtered",
        "above footnotes",
        "mean",
        "mean first",
        "mean last",
    ],
)
def test_totals_are_no_example(tmp_path, ending):
    assert read(tmp_path, sales(*SALES, *ending)).to_numpy().tolist() == SALES


def test_a_level_called_average_is_data(tmp_path):
    rows = [["Average", *SALES[0][1:]], *SALES[1:], ["Average", *MEANS[1:]]]
    assert read(tmp_path, sales(*rows)).to_numpy().tolist() == rows


def test_totals_with_points_for_thousands(tmp_path):
    amounts = [*range(850, 3850, 100)]
    rows = [["shop", "1,5", f"{n:,}".replace(",", ".")] for n in amounts]
    total = ["Summe", "", f"{sum(amounts):,}".replace(",", ".")]
    assert read(tmp_path, sales(*rows, total, separator=";")).to_numpy().tolist() == rows


def test_unlabelled_totals_of_many_chunks(tmp_path):
    (tmp_path / "t.csv").write_text(sales(*SALES * 20, ["", f"{20 * SOLD}", f"{20 * TAKEN}"]))
    assert sum(map(len, read_chunks(tmp_path / "t.csv", chunk_cells=150))) == 600


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([SUMS, *SALES], "first row below the header holds totals"),
        ([*SALES, SUMS, *SALES[:5]], "line 32 holds totals, but more numbers follow"),
        ([*SALES, SUMS, *SALES, SUMS, ["All", f"{2 * SOLD}", f"{2 * TAKEN}"]], "subtotals"),
    ],
)
def test_totals_elsewhere_are_refused(tmp_path, rows, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, sales(*rows))


@pytest.mark.parametrize(
    "columns",
    [
        [[0] * 20 + [1] * 6 + [6]],
        [[2**i for i in range(15)]],
        [[4329.23, 4324.62, 4327.69], [47.511, 47.511, 47.512]],
        [[0.5, 1.0, 1.5], [10, 20, 30]],
    ],
)
def test_a_sum_by_chance_stays(tmp_path, columns):
    table = pd.DataFrame(dict(zip("ab", columns, strict=False))).assign(name="x")
    assert len(read(tmp_path, table.to_csv(index=False))) == len(table)


def workbook(tmp_path, rows, hidden=()):
    book = Workbook()
    for row in hidden:
        book.active.append(row)
    sheet = book.create_sheet("Sales")
    for row in rows:
        sheet.append(row)
    book.active.sheet_state, book.active = "hidden", sheet
    book.save(tmp_path / "book.xlsx")
    return read_table(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    "notes",
    [
        [],
        [["Report", "Sales", "draft"], ["Author", "Kim", "Finance"], []],
        [["Year", 2024, "final"]],
        [["From", "2024-01-01", "2024-03-31"]],
    ],
)
def test_a_workbooks_notes_and_hidden_sheets_are_passed_over(tmp_path, notes):
    table = workbook(tmp_path, [*notes, ["shop", "sold", "taken"], *SALES], hidden=[["k", "v"]] * 3)
    assert list(table) == ["shop", "sold", "taken"] and table.to_numpy().tolist() == SALES


def test_years_can_head_columns(tmp_path):
    table = read(tmp_path, text([["", "kg", "EUR"], *SALES], ["shop", "2023", "2024"]))
    assert list(table) == ["shop", "2023", "2024"] and len(table) == 30


def test_a_formula_without_its_value_is_refused(tmp_path):
    with pytest.raises(ValueError, match="cell B3 of sheet 'Sales' holds a formula"):
        workbook(tmp_path, [["a", "b"], [1, 2], [3, "=A3*2"]])


def test_stray_quotes_between_tabs_merge_no_rows(tmp_path):
    rows = [*SALES[:3], ['"Big shop', "1", "2"], *SALES[3:], ['pipe 7"', "1", "2"]]
    with pytest.raises(ValueError, match="line 5 has an unclosed or misplaced quote"):
        read(tmp_path, sales(*rows, separator="\t"))
    assert len(read(tmp_path, sales(*SALES, ['"two\nlines"', "1", "2"], separator="\t"))) == 31


@pytest.mark.parametrize(("separator", "mark"), [(";", "."), (";", ","), ("\t", ",")])
def test_a_mark_that_the_file_leaves_open_is_refused(tmp_path, separator, mark):
    rows = [["shop", str(i), f"1{mark}{800 + i}"] for i in range(150)]
    for name in ("sold", "taken"):
        with pytest.raises(ValueError, match="'taken', could separate thousands or decimals"):
            split_target(read(tmp_path, sales(*rows, separator=separator)), name)
    table = read(tmp_path, sales(*rows, ["shop", "2,5", "900"], separator=separator))
    assert split_target(table, "taken").y[0] == {".": 1800, ",": 1.8}[mark]


@pytest.mark.parametrize(
    ("cells", "y"),
    [
        (["NA", "Europe", "Asia"], ["NA", "Europe", "Asia"]),
        (["None", "Mild", None], ["None", "Mild"]),
        (["NA", "Yes", "No"], ["Yes", "No"]),
        ([f"{i}.5 kg" for i in range(12)], [i + 0.5 for i in range(12)]),
        ([f"{i}:00:00" for i in range(20, 32)], [3600 * i for i in range(20, 32)]),
    ],
)
def test_what_a_target_means(cells, y):
    assert target(cells).y.tolist() == y


def test_a_partition_keeps_its_leading_zero(tmp_path):
    for code in ("01234", "99999"):
        (tmp_path / f"zip={code}").mkdir()
        pd.DataFrame({"n": [1]}).to_parquet(tmp_path / f"zip={code}" / "part.parquet")
    assert read_table(tmp_path)["zip"].tolist() == ["01234", "99999"]


def test_a_file_that_is_too_wide_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.delattr("clevercsv.Sniffer")
    with pytest.raises(ValueError, match="200,000 columns; the limit is"):
        read(tmp_path, ",".join(map(str, range(200_000))) + "\n")
