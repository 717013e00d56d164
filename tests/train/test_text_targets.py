from random import Random

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from cxrcap.language.concepts import Detail
from cxrcap.language.findings import SCORED
from cxrcap.language.labeller import Mention
from cxrcap.language.text import to_words
from train.data.places import coded_places
from train.data.studies import Study
from train.metrics.scores import aurocs
from train.text.attention import lung_coordinates, wanted_attention
from train.text.reports import prepare_report
from train.text.texts import Texts

USUAL = "The heart is normal in size. The lungs are clear. There is no pneumothorax."


def test_the_patients_left_is_on_the_right_of_the_film():
    (box,) = coded_places({"opacity", Detail("opacity", "left"), Detail("opacity", "base")})
    assert (box.x, box.y) == (0.5, 0.45)
    lungs = lung_coordinates(torch.zeros(16, 16))
    wanted = wanted_attention("left effusion", torch.zeros(len(SCORED), 16, 16), *lungs)
    assert len(wanted) == len(to_words("left effusion"))
    assert wanted[0].view(16, 16)[:, 8:].sum() > 0.99


def test_a_sentence_is_learned_without_what_no_classifier_calls():
    said = "There is patchy airspace disease in the right lower lobe, likely pneumonia. Emphysema."
    (one,) = prepare_report(said, "").statements
    assert one.text == "there is airspace disease in the right lower lobe"
    texts = Texts([Study("", "", None, None, said, "", None)])
    hedged = Mention("opacity", "uncertain", side="left", zone="upper")
    restated = texts.statement(hedged, None, Random(0))
    assert restated == "there may be airspace disease in the left upper zone"


def test_a_word_of_one_patient_is_never_offered():
    said = [f"{USUAL} PICC in place."] * 3 + ["Seen with Quibble. Quibble, Quibble."]
    words = Texts([Study("", "", None, None, text, "", None) for text in said]).usual_words()
    assert {"heart", "PICC"} <= set(words)
    assert "quibble" not in words


def test_auroc_equals_scikit_learns_with_ties():
    random = np.random.default_rng(0)
    truth, scores = random.random((50, 3)) < [0.3, 0.6, 0], random.random((50, 3)).round(1)
    *found, unknown = aurocs(truth, scores)
    assert found == pytest.approx(roc_auc_score(truth[:, :2], scores[:, :2], average=None))
    assert np.isnan(unknown)
