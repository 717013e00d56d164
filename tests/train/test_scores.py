import shutil

import numpy as np
import pytest

from train.data.studies import DataError
from train.metrics.overlap import check_available, overlap_table
from train.metrics.scores import clinical_scores

from ..films import needs_shared

REFERENCES = ["The lungs are clear today.", "", "There is a small left effusion.", "Normal heart."]
WRITERS = {"copy": REFERENCES, "other": ["The lungs are clear.", "Unscored.", "", "Bones intact."]}


def test_clinical_scores_count_what_is_stated_against_what_is_coded():
    truth, stated = np.array([[[1, 0], [1, 1], [0, 1]], [[1, 0], [1, 0], [1, 0]]], bool)
    expected = {"macro F1": 0.4, "micro F1": 4 / 7, "precision": 2 / 3, "recall": 0.5}
    assert clinical_scores(truth, stated) == pytest.approx(expected)


@pytest.mark.parametrize(
    "slow",
    [
        [],
        pytest.param(
            ["METEOR"],
            marks=[
                pytest.mark.slow,
                pytest.mark.skipif(not shutil.which("java"), reason="no Java"),
            ],
        ),
        pytest.param(["BERTScore"], marks=needs_shared),  # like the data, a large download
    ],
    ids=str,
)
def test_a_copy_scores_one_and_other_text_less(slow):
    table = overlap_table(REFERENCES, WRITERS, slow)
    for name in slow or ["BLEU-1", "BLEU-4", "ROUGE-L"]:
        copy, other = (table[writer][name] for writer in WRITERS)
        assert copy == pytest.approx(1, abs=1e-4)
        assert other.interval[0] <= other <= other.interval[1] < 0.99


def test_a_score_that_cannot_be_had_is_refused_at_once(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(DataError, match="need Java"):
        check_available(["SPICE"])
