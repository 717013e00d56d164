from copy import deepcopy
from dataclasses import replace

import pytest
import torch

from cxrcap.drafting.calls import make_calls
from cxrcap.language.concepts import Detail
from cxrcap.language.findings import ABNORMAL, SCORED
from cxrcap.models.ensemble import MEMBERS, geometry_of


def probabilities_of(ensemble, draft, concepts):
    output = ensemble.output(torch.tensor(draft.reading.features[None]).float())
    return ensemble.probabilities(
        output,
        geometry_of(draft.reading.anatomy, draft.reading.frame, output.evidence.shape[-1]),
        concepts,
    )[0]


def test_a_film_is_at_least_as_likely_abnormal_as_to_have_any_one_finding(engine, chest_draft):
    ensemble, concepts = deepcopy(engine.model.ensemble), engine.model.settings.concepts
    ensemble.blend[concepts.index(ABNORMAL), MEMBERS.index("constant")] = -50
    found = probabilities_of(ensemble, chest_draft, concepts)
    assert found[ABNORMAL] == max(found[name] for name in SCORED) > 0.1


def test_the_model_gives_a_side_to_an_effusion_but_never_to_edema(engine, chest_draft):
    settings = engine.model.settings
    found = probabilities_of(engine.model.ensemble, chest_draft, settings.concepts)
    for name in ("effusion", "edema"):
        found |= {
            name: 1.0,
            Detail(name, "left"): 1.0,
            Detail(name, "right"): 0.0,
            Detail(name, "bilateral"): 0.0,
        }
    calls = make_calls(found, settings, sided=True).mentions
    assert (calls["effusion"].side, calls["edema"].side) == ("left", None)


@pytest.mark.parametrize(
    ("left", "right", "both", "one_side_from", "sided", "side"),
    [
        (0.5, 0.05, 0.45, 0.8, True, "left"),
        (0.5, 0.05, 0.45, None, True, None),  # a model from before that bar
        (0.5, 0.05, 0.45, 0.8, False, None),  # a mirrored film
        (0.5, 0.3, 0.2, 0.8, True, None),
        (0.45, 0.0, 0.55, 0.8, True, None),
        (0.25, 0.05, 0.7, 0.8, True, "bilateral"),
    ],
)
def test_one_lung_is_named_if_it_surely_has_the_finding_and_both_is_less_likely(
    engine, chest_draft, left, right, both, one_side_from, sided, side
):
    model = engine.model
    settings = replace(model.settings, detail_from={"side": 0.65}, one_side_from=one_side_from)
    found = probabilities_of(model.ensemble, chest_draft, settings.concepts) | {"opacity": 0.9}
    for name, share in {"left": left, "right": right, "bilateral": both}.items():
        found[Detail("opacity", name)] = 0.9 * share
    assert make_calls(found, settings, sided).mentions["opacity"].side == side
