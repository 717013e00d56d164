from dataclasses import replace

import numpy as np
import pytest

from cxrcap.models.site import Baseline, Sample
from cxrcap.service import drift
from cxrcap.store.schema import now

from ..films import patient_film
from ..store.helpers import Replay, add, draft_all, sign


@pytest.mark.parametrize(("then", "lately", "verdict"), [(0, 0.2, "higher"), (0.3, 0.05, "lower")])
def test_a_real_change_is_told_from_chance(then, lately, verdict):
    def sample(rate, count):
        return Sample.of(generator.random(count) < rate)

    generator = np.random.default_rng(0)
    assert drift.verdict_on(sample(then, 150), sample(lately, 200)) == verdict
    assert drift.verdict_on(sample(then, 150), sample(lately, 29)) == "too few"
    alike = [drift.verdict_on(sample(lately, 150), sample(lately, 200)) for _ in range(300)]
    assert alike.count("steady") >= 297


def test_recent_studies_are_compared_with_the_calibration(store, engine, chest_draft, monkeypatch):
    monkeypatch.setattr(drift, "MIN_STUDIES", 1)
    other = replace(chest_draft, abnormal=0.0, model_version="another")
    for number, draft in enumerate([other, replace(chest_draft, abnormal=0.9, words=[])]):
        uid = add(store, patient_film(number)).study
        draft_all(store, Replay(draft))
    sign(store, uid, findings="Cardiomegaly. A pacemaker.", impression="Cardiomegaly.")
    add(store, patient_film(2, Modality="CT"))
    draft_all(store, engine)
    add(store, patient_film(3))  # it still waits

    measures = {name: Sample(150, 0.0, 0.001) for name in ("refusals", "corrections", "abnormal")}
    baseline = Baseline(now(-60), measures, ["device"])._asdict()
    model = replace(engine.model, settings=replace(engine.model.settings, baseline=baseline))
    assert [(m.name, m.studies, m.verdict) for m in drift.drift(store, model).measures] == [
        ("refusals", 3, "higher"),
        ("corrections", 1, "higher"),
        ("abnormal", 1, "higher"),
    ]
    assert [m.recent for m in drift.drift(store, model).measures] == [0.333333, 1, 0.9]
