"""The timing harness runs and resumes. No test here judges a time."""

import pytest

from tabptm.bench.speed import case_table, format_speed, run_speed, synthetic_table
from tabptm.corpus import add_table


def test_a_run_resumes_unless_the_scale_changes(tmp_path):
    output = tmp_path / "speed.csv"
    first = run_speed(output, ["recall"], scale=0.001)
    assert run_speed(output, ["recall"], scale=0.001).equals(first)
    larger = run_speed(output, ["recall"], scale=0.002)
    assert len(larger) == len(first) and set(larger["scale"]) == {0.002}
    assert "equal weights" in format_speed(larger)


@pytest.mark.parametrize(
    ("case", "peer", "n_subjects"),
    [
        ("search", "faiss", 3),
        ("one-row", "xgboost", 4),
        ("million-numbers", "catboost", 2),
        ("corpus-capped", "catboost", 2),
        ("corpus-shifted", "catboost", 2),
    ],
)
def test_cases_run_beside_their_peers(tmp_path, case, peer, n_subjects):
    pytest.importorskip(peer)
    add_table(tmp_path, "toy", *synthetic_table(60, 8), task="classification")
    results = run_speed(tmp_path / "speed.csv", [case], corpus=tmp_path, scale=0.0001)
    assert (case_table(results, case)["seconds"] > 0).sum() == n_subjects
    assert results["versions"].str.contains(peer).all()


@pytest.mark.parametrize(
    "options", [{"cases": ["corpus-full"]}, {"cases": ["serch"]}, {"scale": 0}]
)
def test_bad_options_are_refused_before_any_work(tmp_path, options):
    with pytest.raises(ValueError, match="no case|positive"):
        run_speed(tmp_path / "speed.csv", **options)
    assert not list(tmp_path.iterdir())
