"""The commands, run in this process on small generated files."""

import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tabptm
from tabptm.commands.cli import run
from tabptm.predictions import predict_frame
from tabptm.tables.files import read_chunks, read_table


@pytest.fixture(autouse=True)
def orders(tmp_path, monkeypatch):
    """Write train.csv and new.csv. Heavy orders are late, and cost follows weight."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    weight = rng.uniform(0, 10, 400).round(2)
    table = pd.DataFrame(
        {
            "order": [f"A-{i:04}" for i in range(400)],
            "day": pd.date_range("2024-01-01", periods=400)[rng.permutation(400)],
            "depot": rng.choice(["Genève", "Köln", "León"], 400),
            "weight": weight,
            "cost": (3 * weight + rng.normal(0, 1, 400)).round(2),
            "Late": np.where(weight > 6, "Yes", "No"),
        }
    )
    table[:150].to_csv("train.csv", index=False)
    table[150:].to_csv("new.csv", index=False)
    return table


@pytest.fixture
def command(capsys):
    def command(line, status=0):
        assert run(line.split()) == status, capsys.readouterr().err
        return capsys.readouterr()

    return command


@pytest.fixture
def predict(command):
    return lambda line: pd.read_csv(io.StringIO(command(f"predict {line}").out))


def test_classification(command, orders):
    printed = command("predict train.csv new.csv --target late --keep ORDER -o out.csv")
    out = pd.read_csv("out.csv")
    assert printed.out == "" and "as classification" in printed.err
    assert list(out) == ["order", "prediction", "probability_No", "probability_Yes"]
    assert out["order"].tolist() == orders["order"][150:].tolist()
    assert (out["prediction"].to_numpy() == orders["Late"][150:]).mean() > 0.9
    np.testing.assert_allclose(out["probability_No"] + out["probability_Yes"], 1)


def test_regression_intervals_follow_coverage(predict, orders):
    wide = predict("train.csv new.csv -t cost")
    narrow = predict("train.csv new.csv -t cost --coverage 0.5")
    assert list(wide) == ["prediction", "lower", "upper"]
    assert (wide["lower"] <= narrow["lower"]).all() and (narrow["upper"] < wide["upper"]).all()
    assert np.abs(wide["prediction"].to_numpy() - orders["cost"][150:]).mean() < 2


def test_a_regression_table_holds_the_estimators_figures(orders):
    X = orders[["depot", "weight"]]
    model = tabptm.TabPTMRegressor().fit(X, orders["cost"])
    expected = np.c_[model.predict(X), model.predict_quantiles(X, [0.1, 0.9])]
    np.testing.assert_allclose(predict_frame(model, X, coverage=0.8), expected)


@pytest.mark.parametrize(("option", "label"), [("", "Yes"), ("--positive no", "No")])
def test_a_threshold_is_for_the_rarer_class_unless_another_is_named(command, orders, option, label):
    late = np.where(orders["cost"] - 3 * orders["weight"] + orders["weight"] / 2 > 4, "Yes", "No")
    orders.drop(columns="cost").assign(Late=late).to_csv("t.csv", index=False)
    printed = command(f"predict t.csv new.csv -t Late --threshold 0.3 {option}")
    out = pd.read_csv(io.StringIO(printed.out))
    chances = out[f"probability_{label}"]
    assert f"Predicting '{label}' wherever" in printed.err and chances.between(0.3, 0.5).any()
    assert (out["prediction"] == label).equals(chances >= 0.3)


def test_sets_and_unusualness_are_the_estimators(command, predict):
    command("fit train.csv -t depot -o model.tabptm")
    model, new = tabptm.load("model.tabptm"), read_table("new.csv").drop(columns="depot")
    out = predict("model.tabptm new.csv --coverage 0.6 --unusualness")
    assert list(out)[4:] == [*(f"possible_{label}" for label in model.classes_), "unusualness"]
    np.testing.assert_array_equal(out.iloc[:, 4:-1], model.predict_set(new, 0.6))
    np.testing.assert_allclose(out["unusualness"], model.unusualness(new))
    pd.testing.assert_frame_equal(out.iloc[:, :4], predict("model.tabptm new.csv"))


def test_python_and_the_command_line_agree(predict):
    train, new = pd.read_csv("train.csv"), pd.read_csv("new.csv")
    model = tabptm.TabPTMClassifier().fit(train.drop(columns="Late"), train["Late"])
    out = predict("train.csv new.csv -t Late")
    np.testing.assert_allclose(out.iloc[:, 1:], model.predict_proba(new.iloc[:, :-1]), atol=1e-4)


def as_category(column):
    return column.astype("category") if column.name.lower() == "depot" else column


SAVERS = {
    "t.tsv": lambda table, path: table.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "t.csv": lambda table, path: table.to_csv(
        path, sep=";", decimal=",", date_format="%d/%m/%Y", encoding="cp1252"
    ),
    "t.xlsx": lambda table, path: table.to_excel(path, index=False, startrow=2, startcol=1),
    "t.parquet": lambda table, path: table.apply(as_category).to_parquet(path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_predictions(predict, orders, name):
    SAVERS[name](orders[:150], name)
    SAVERS[name](orders[150:].iloc[:, ::-1].rename(columns=str.upper), f"new-{name}")
    expected = predict("train.csv new.csv -t cost")
    for files in [f"{name} new-{name}", f"train.csv new-{name}"]:
        pd.testing.assert_frame_equal(predict(f"{files} -t cost"), expected, atol=1e-3)


def test_saved_model_predicts_as_its_table_does(command, predict):
    assert "training rows" in command("fit train.csv -t Late --ignore cost -o model.tabptm").err
    command("predict model.tabptm new.csv -o out.parquet")
    expected = predict("train.csv new.csv -t Late --ignore cost")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected, check_dtype=False)
    assert "fitted already" in command("predict model.tabptm new.csv -t cost", status=1).err


def test_chunks_do_not_change_predictions(command):
    command("fit train.csv -t Late -o model.tabptm")
    model = tabptm.load("model.tabptm")
    chunks = [predict_frame(model, rows) for rows in read_chunks("new.csv", chunk_cells=100)]
    whole = predict_frame(model, read_table("new.csv"))
    assert len(chunks) > 5
    pd.testing.assert_frame_equal(pd.concat(chunks, ignore_index=True), whole, atol=1e-4)


def test_labels_come_back_as_typed_and_never_as_formulas(command, orders):
    orders.assign(Late=orders["Late"].map({"Yes": "007", "No": "=1+1"})).to_csv("t.csv")
    command("predict t.csv new.csv -t Late -o out.csv")
    assert set(read_table("out.csv")["prediction"]) == {"007", "'=1+1"}


def test_task_and_categorical_options(command, orders):
    orders.assign(stars=orders["weight"] // 3, zone=orders.index % 4).to_csv("t.csv", index=False)
    assert "as classification" in command("fit t.csv -t stars -o m").err
    assert (
        "as regression"
        in command("fit t.csv -t stars -o m --task regression --categorical Zone").err
    )
    assert tabptm.load("m").schema_.kinds[-1] == "category"


@pytest.mark.parametrize("target", ["Late", "cost"])
def test_no_new_rows_give_just_the_header(predict, orders, target):
    orders[:0].to_csv("none.csv", index=False)
    out = predict(f"train.csv none.csv -t {target}")
    assert out.shape == (0, 3)
    out = predict(f"train.csv none.csv -t {target} --coverage 0.8 --unusualness")
    assert out.shape == (0, {"Late": 6, "cost": 4}[target])


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("predict gone.csv new.csv -t Late", 1, "gone.csv: No such file"),
        ("predict train.csv gone.parquet -t Late", 1, "gone.parquet: No such file"),
        ("predict train.csv new.csv", 1, "--target"),
        ("predict train.csv new.csv -t Lote", 1, "nearest are 'Late'"),
        ("predict train.csv narrow.csv -t Late", 1, "no column 'weight'"),
        ("predict train.csv new.csv -t Late -o new.csv", 1, "would change the input"),
        ("predict train.csv new.csv -t Late -o out.xlsx", 1, "must end in .csv"),
        ("predict train.csv new.csv -t Late -o no/out.csv", 1, "no folder"),
        ("predict train.csv torn.csv -t Late -o narrow.csv", 1, "line 252"),
        ("predict train.csv new.csv -t Late --task regression", 1, "not a number"),
        ("predict train.csv new.csv -t Late --variant best", 1, "'best'"),
        ("predict train.csv new.csv -t cost --coverage 90", 2, "such as 0.9"),
        ("predict train.csv new.csv -t Late --threshold 1.5", 2, "between 0 and 1"),
        ("predict train.csv new.csv -t cost --threshold 0.2", 1, "the target is a number"),
        ("predict train.csv new.csv -t depot --threshold 0.2", 1, "the target has 3"),
        ("predict train.csv new.csv -t Late --threshold 0.2 --positive Jes", 1, "are 'Yes'"),
        ("predict train.csv new.csv -t Late --positive Yes", 2, "--threshold"),
        ("predict days.csv new.csv -t Late", 1, "'day': '02/01/2024' could start with the day"),
        ("fit train.csv -t Late -o new.csv", 1, "a table's name"),
        ("fit train.csv -t Late -o notes.txt", 1, "not a model"),
        ("fit train.csv -o model", 2, "--target"),
        ("evaluate train.csv -t Late --report train.csv", 1, "would change the input"),
        ("evaluate train.csv -t Late --test narrow.csv", 1, "no column 'weight'"),
        ("evaluate train.csv -t weight --test narrow.csv", 1, "in the test file"),
        ("pretrain nowhere", 1, "nowhere"),
        ("benchmark nowhere", 1, "nowhere"),
        ("fly", 2, "No such command"),
    ],
)
def test_a_fault_is_one_line_and_changes_no_file(command, orders, tmp_path, line, status, message):
    orders.drop(columns="weight").to_csv("narrow.csv", index=False)
    orders.sort_values("day")[:12].to_csv("days.csv", index=False, date_format="%d/%m/%Y")
    (tmp_path / "torn.csv").write_text(
        (tmp_path / "new.csv").read_text("utf-8") + "A-1,20", "utf-8"
    )
    (tmp_path / "notes.txt").write_text("keep me")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    printed = command(line, status)
    last = printed.err.splitlines()[-1]
    assert printed.out == "" and last.startswith("Error: ") and message in last
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("target", "score"), [("Late", "ROC AUC"), ("cost", "RMSE")])
def test_evaluate_and_its_report(command, orders, tmp_path, target, score):
    table = orders[:120].rename(columns={"weight": "<b>{{ 7 * 7 }}"})
    table.loc[0, "Late"] = "$\\broken{ 东京\x1b"  # a class of one row, which is not maths either
    table.to_csv("t.csv", index=False)

    printed = command(f"evaluate t.csv -t {target} --folds 3 --report report.html").out
    assert score in printed and "constant" in printed
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;b&gt;{{ 7 * 7 }}" in page and "<b>" not in page
    assert page.count('src="data:') == page.count("src=") > 2 and "in t.csv" in page


def test_evaluate_finds_no_skill_in_noise(command, orders):
    orders.assign(coin=np.random.default_rng(1).choice(["H", "T"], 400)).to_csv("t.csv")
    lines = command("evaluate t.csv -t coin").out.splitlines()
    ours, linear, constant = next(line for line in lines if "ROC AUC" in line).split()[-3:]
    assert max(float(ours), float(linear)) < 0.6 and float(constant) == 0.5


def test_evaluate_is_not_flattered_by_patients(command):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(200), 4)
    table = {"patient": [f"p{n}" for n in patient], "pulse": rng.normal(size=800)}
    pd.DataFrame(table).assign(sick=rng.integers(2, size=200)[patient]).to_csv("t.csv", index=False)

    def areas(options):
        printed = command(f"evaluate t.csv -t sick --folds 3 {options}").out
        found = re.findall(r"(?s)Scores for (.*?),.*?ROC AUC +(\S+)", printed)
        return {name: float(area) for name, area in found}

    chance = pytest.approx(0.5, abs=0.1)
    assert areas("--groups patient") == {"new groups": chance}
    assert areas("") == {"rows like these": pytest.approx(1, abs=0.05), "new groups": chance}


def test_evaluate_on_a_test_file(command, predict, orders):
    orders = orders.assign(Late=(orders["cost"] > 20).astype(int)).drop(columns="cost")
    orders[:150].to_csv("train.csv", index=False)
    orders[150:].drop(columns="order").rename(columns=str.upper).to_parquet("test.parquet")
    printed = command("evaluate train.csv -t Late --ignore order --test test.parquet").out
    out = predict("train.csv test.parquet -t Late --ignore order")
    accuracy = (out["prediction"].to_numpy() == orders["Late"][150:]).mean()
    assert "For the test rows" in printed and "test.parquet" in printed
    assert float(printed.split("accuracy")[1].split()[0]) == pytest.approx(accuracy, abs=1e-4)


def test_demo(command):
    accuracy = next(
        line for line in command("demo").out.splitlines() if line.startswith("accuracy")
    )
    assert float(accuracy.split()[1]) > 0.94


def test_help_and_early_errors_do_not_load_pytorch():
    script = """
import sys
from tabptm.commands.cli import run
assert run(["--help"]) == run(["predict", "--help"]) == 0 and "pandas" not in sys.modules
assert run("predict train.csv new.csv -t Lote -o out.csv".split()) == 1
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
