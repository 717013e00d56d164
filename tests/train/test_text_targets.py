import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from cxrcap.language.claims import denied_findings
from cxrcap.language.concepts import Detail
from cxrcap.language.findings import SCORED
from cxrcap.language.labeller import Mention
from cxrcap.language.text import to_words
from train.data.places import coded_places
from train.metrics.scores import aurocs
from train.text.attention import wanted_attention
from train.text.consensus import Consensus
from train.text.reports import prepare_report

USUAL = "The heart is normal in size. The lungs are clear. There is no pneumothorax."


def test_the_patients_left_is_on_the_right_of_the_film():
    (box,) = coded_places({"opacity", Detail("opacity", "left"), Detail("opacity", "base")})
    assert (box.x, box.y) == (0.5, 0.45)
    wanted = wanted_attention("left effusion", torch.zeros(len(SCORED), 16, 16))
    assert len(wanted) == len(to_words("left effusion"))
    assert wanted[0].view(16, 16)[:, 8:].sum() > 0.99


def test_the_consensus_is_what_most_write_and_denies_only_what_is_ruled_out():
    texts = [USUAL] * 9 + ["Lungs clear bilaterally. Cardiac silhouette unremarkable."] * 5
    consensus = Consensus([[prepare_report(text, "No acute pulmonary disease.")] for text in texts])
    normal = consensus.report([], set())
    assert normal.routine[:2] == ["the heart is normal in size", "the lungs are clear"]
    assert normal.impression == ["no acute pulmonary disease"]
    assert consensus.report([], {"edema"}).impression == ["no definite acute finding"]
    report = consensus.report([Mention("opacity", "uncertain")], {"cardiomegaly", "effusion"})
    assert report.summary == ["there may be airspace opacity"]
    assert denied_findings(". ".join(report.rest)) == {"pneumothorax"}


def test_auroc_equals_scikit_learns_with_ties():
    random = np.random.default_rng(0)
    truth, scores = random.random((50, 3)) < [0.3, 0.6, 0], random.random((50, 3)).round(1)
    *found, unknown = aurocs(truth, scores)
    assert found == pytest.approx(roc_auc_score(truth[:, :2], scores[:, :2], average=None))
    assert np.isnan(unknown)
