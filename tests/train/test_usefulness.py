import numpy as np
import pytest

from train.metrics.scores import as_labels
from train.scoring.drafting import Results
from train.scoring.usefulness import among, usefulness


def test_the_scores_on_drafts_that_can_be_counted_by_eye():
    truth = as_labels([{"effusion", "pneumothorax"}, {"opacity"}, set(), set()])
    texts = [
        "Possible effusion. Cardiomegaly. No pneumothorax.",
        "The lungs are clear. No acute bony abnormality.",
        "No consolidation, effusion or pneumothorax.",
        "No effusion.",
    ]
    found = Results._of(texts, [{}] * 4, [0.0] * 4)
    assert usefulness(truth, found) == pytest.approx(
        {
            "corrections": 3 / 3,
            "precision": 1 / 2,
            "findings flagged": 1 / 3,
            "false flags a film": 1 / 4,
            "pneumothoraces denied": 1,
            "acute findings denied": 2 / 3,
            "drafts that deny a bone abnormality": 1 / 4,
            "normal films with a whole normal draft": 1 / 2,
        }
    )
    known = np.tile(~among(["cardiomegaly"]), (4, 1))
    assert usefulness(truth, found, known)["corrections"] == pytest.approx(2 / 3)
