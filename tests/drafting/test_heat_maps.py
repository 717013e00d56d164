import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch

from cxrcap import CxrcapError, Engine
from cxrcap.draft import CamMethod, peak_of
from cxrcap.drafting.heat_maps import heat_maps
from cxrcap.models.ensemble import MEMBERS
from cxrcap.models.gradcam import backpropagated_cams, grad_cams

from ..films import CHEST, ROOT


@pytest.fixture
def features(chest_draft):
    return torch.tensor(chest_draft.reading.features[None]).float()


def test_the_library_gives_the_closed_form_for_linear_heads(engine, features):
    ensemble, concepts = engine.model.ensemble, [0, 3, 20]
    closed = grad_cams(ensemble.output(features).evidence[0, concepts])
    found = backpropagated_cams(ensemble, features, concepts, "GradCAM")
    assert torch.allclose(found, closed, atol=1e-3)


def test_a_score_by_distance_is_explained_by_its_own_gradient(engine, features):
    ensemble, concepts = deepcopy(engine.model.ensemble), [0, 3]
    ensemble.blend.zero_()[:, MEMBERS.index("nearness")] = 1
    ensemble.points.normal_(generator=torch.Generator().manual_seed(0))
    evidence, embedding = ensemble.output(features)
    towards = (ensemble.points[concepts] - embedding) @ ensemble.projection.T
    expected = grad_cams(torch.einsum("kc,chw->khw", towards, features[0]))
    with torch.inference_mode():
        found = heat_maps(ensemble, features, evidence, concepts, CamMethod.GRAD_CAM)
    assert torch.allclose(found, expected, atol=1e-3)
    assert not torch.allclose(found, grad_cams(evidence[0, concepts]), atol=0.1)


@pytest.mark.parametrize("cam", ["grad-cam++", "hirescam"])
def test_another_method_changes_only_the_findings_maps(chest_draft, cam):
    engine = Engine.load(cam=cam)
    with ThreadPoolExecutor(2) as pool:
        draft, again = pool.map(engine.write, [replace(chest_draft.reading) for _ in range(2)])
    assert draft.to_json() == chest_draft.to_json()
    assert draft.to_json(explain=True) == again.to_json(explain=True)
    pairs = zip(draft.concepts, chest_draft.concepts, strict=True)
    other, usual = (c.heat_map for c in max(pairs, key=lambda pair: pair[0].probability))
    assert (other.shape, other.min(), other.max()) == (usual.shape, 0, pytest.approx(1))
    assert not np.allclose(other, usual, atol=0.01)
    assert peak_of(other) == pytest.approx(peak_of(usual), abs=0.1)


def test_an_unknown_method_is_refused_with_the_choices():
    with pytest.raises(CxrcapError, match=r"grad-cam, grad-cam\+\+, hirescam"):
        Engine.load(cam="score-cam")


def test_a_usual_draft_does_not_import_the_library():
    script = (
        "import sys; sys.modules.update(pytorch_grad_cam=None);"
        "from cxrcap import Engine; Engine.load().draft(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", script, CHEST], cwd=ROOT, check=True)
