import numpy as np
import pytest

from train.compare.captions import ABLATION_RANKINGS, caption_rows
from train.compare.rankings import CAPTION_RANKINGS, CONCEPT_RANKINGS, Ranking, ranking_table
from train.concepts import METHODS
from train.metrics.scores import estimate


def row(values):
    return {"F1": estimate(lambda rows: values[rows].mean(), len(values))}


def test_a_steady_lead_holds_though_the_rows_own_intervals_overlap():
    values = np.random.default_rng(0).random(50)
    rows = {"a": row(values + 0.01), "b": row(values), "c": row(values[::-1]), "d": {}}
    assert rows["a"]["F1"].interval[0] < rows["b"]["F1"]
    table = ranking_table(rows, [Ranking(*pair, ["F1"]) for pair in ("ab", "ba", "ac", "ad", "ae")])
    assert [one["verdict"] for one in table.values()] == ["holds", "reversed", "not shown"]
    assert table["a over b, F1"]["difference"].interval == pytest.approx([0.01, 0.01])


def test_every_ranking_names_two_rows():
    rankings = [*CONCEPT_RANKINGS, *CAPTION_RANKINGS, *ABLATION_RANKINGS]
    assert {name for one in rankings for name in one[:2]} <= {*METHODS, *caption_rows("own")}
