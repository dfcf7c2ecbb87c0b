"""The published tables of Feldman and Cousins and of the Particle Data Group."""

import csv

import pytest

from stats.counting_models import counting

# The paper raises these upper ends so that they never rise with the background. The plain construction does not.
RAISED = {0.9: {(0, 3)}, 0.95: {(0, 2.5), (0, 3.5), (0, 4), (0, 5), (1, 4), (2, 5)}}


def rows(path):
    with path.open() as file:
        return [{key: float(cell) for key, cell in row.items() if cell} for row in csv.DictReader(file)]


@pytest.mark.parametrize(("table", "cl"), [("IV_90", 0.9), ("VI_95", 0.95)])
def test_feldman_cousins(shared_data, table, cl):
    for row in rows(shared_data / "tables" / f"feldman_cousins_table_{table}.csv"):
        found = counting(int(row["n_obs"]), row["background"]).interval(cl=cl, method="toys")
        if "lower" in row:
            assert found.lower == pytest.approx(row["lower"], abs=0.011), row
        if (row["n_obs"], row["background"]) in RAISED[cl]:
            assert 0.7 * row["upper"] < found.upper < row["upper"], row
        elif "upper" in row:
            assert found.upper == pytest.approx(row["upper"], abs=0.011), row


def test_poisson_upper_limits(shared_data):
    for row in rows(shared_data / "tables" / "pdg_poisson_upper_limits.csv"):
        analysis = counting(int(row["n_obs"]), 0)
        for percent in (90, 95):
            assert analysis.limit(cl=percent / 100).observed == pytest.approx(row[f"upper_{percent}"], abs=0.0051)
