from symtrack_ros.evaluation.regression import HIGHER, LOWER
from symtrack_ros.evaluation.tables import Column, build_table

COLUMNS = [
    Column("found", "found %", 1, HIGHER),
    Column("upper_body/jitter", "jitter", 2),
    Column("f1", "F1", 2),
]


def test_markdown_keeps_trailing_zeros_and_omits_empty_rows_and_columns():
    rows = {"007": {"found": 100, "upper_body": {"jitter": 0.5}}, "peer": {"found": 53.04}, "empty": {}}
    assert build_table(rows, COLUMNS).to_markdown("clip").splitlines() == [
        "| clip   |   found % |   jitter |",
        "|:-------|----------:|---------:|",
        "| 007    |     100.0 |     0.50 |",
        "| peer   |      53.0 |          |",
    ]


def test_markdown_of_a_table_without_values_has_no_rows():
    assert "empty" not in build_table({"empty": {}}, COLUMNS).to_markdown()


def test_never_is_shown_and_ranks_below_every_duration():
    table = build_table({"ours": {"delay": "never"}, "peer": {"delay": 99}}, [Column("delay", "s", 1, LOWER)])
    assert table.rows == {"ours": [("never", False)], "peer": [("99.0", True)]}
