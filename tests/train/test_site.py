"""`evaluate` and `calibrate` on a site's films. No test depends on what the model says of them."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch

from cxrcap import Engine
from cxrcap.language.findings import SCORED
from cxrcap.models.checkpoint import load_model, shipped_model
from cxrcap.models.site import Scale
from cxrcap.service.drift import drift
from cxrcap.store import audit
from train.__main__ import main
from train.data.cases import LABELS, Case, Cases
from train.edits.unnamed import named_concepts, restore_unnamed
from train.site import evaluate
from train.site.calibrate import cross_validated
from train.site.observing import Drafted, Level, Observed, Undrafted

from ..films import CHEST, chest_png, patient_film
from ..models.test_formats import write_format_1
from ..store.helpers import Replay, add, draft_all, sign


@pytest.fixture
def run(store, tmp_path, monkeypatch, capsys):
    """Gives the command's JSON, or else its error."""
    monkeypatch.setenv("CXRCAP_HOME", str(store.home))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Smith.png").write_bytes(chest_png())
    (tmp_path / "Jones.dcm").write_bytes(patient_film(1, Modality="CT"))
    tags = {"PatientSex": "F", "ViewPosition": "AP", "Manufacturer": "<i>Acme"}
    (tmp_path / "Brown.dcm").write_bytes(patient_film(2, **tags))

    def result_of(line, table=""):
        (tmp_path / "t.csv").write_text(table)
        failed, printed = main([*line.split(), "--json"]), capsys.readouterr()
        return printed.err if failed else json.loads(printed.out)

    return result_of


def made_up(count=60):
    """Every third film has an effusion. The model states half of those, and a device on all."""
    labels, probabilities = (
        np.full((count, len(LABELS)), np.nan),
        np.full((count, len(LABELS)), 0.1),
    )
    levels, rows = np.zeros(labels.shape, np.int8), np.arange(count)
    effusion = LABELS.index("effusion")
    labels[:, effusion], probabilities[::6, effusion] = rows % 3 == 0, 0.9
    labels[:3, LABELS.index("edema")] = 1, 0, 0
    levels[::6, effusion] = levels[:, LABELS.index("device")] = Level.STATED
    cases = [Case(f"line {n}", "", CHEST, {}, str(n), {"sex": "FM"[n < 12]}) for n in rows.tolist()]
    stated = levels == Level.STATED
    return Drafted(np.array(cases), labels, probabilities, levels, stated, np.zeros_like(stated))


def test_the_figures_count_only_labelled_findings_on_drafted_films(engine, tmp_path, monkeypatch):
    refused = Undrafted(Case("line 99", "", CHEST, {"effusion": True}), "This is a CT.")
    monkeypatch.setattr(evaluate, "observe", lambda *_: Observed(made_up(), [refused]))
    options = evaluate.ReportOptions(tmp_path / "r.html", misses=0)
    results = evaluate.evaluate_site(Cases([], "a test"), engine, options)
    assert list(results["findings"]) == ["effusion", "edema"]
    effusion, edema = results["findings"].values()
    assert (effusion["cases stated"], effusion["others not stated"]) == ("10 of 20", "40 of 40")
    assert (effusion["AUROC"], edema["AUROC"]) == (0.75, "too few to tell")
    assert results["corrections"] == 11 / 21
    assert [row["films"] for row in results["groups"].values()] == [48, 12, 1]
    page = options.report.read_text()
    assert page.count("data:image/svg") == 1
    assert "50% <small>30% to 70%</small> <small>10 of 20</small>" in page


def test_no_film_is_scored_by_a_calibration_that_saw_it(engine):
    films = made_up()
    flipped = replace(films, labels=films.labels.copy())
    flipped.labels[0] = 1 - flipped.labels[0]
    one, other = (cross_validated(x, engine.model.settings, None) for x in (films, flipped))
    assert (one.probabilities[0] == other.probabilities[0]).all()
    assert (one.probabilities != other.probabilities).any()


def test_a_report_names_no_one_unless_asked(run, tmp_path):
    # One of the two films must be a miss, whatever the model says of this chest.
    table = "image,effusion,<b>\nSmith.png,1,\nJones.dcm,1,\nBrown.dcm,0,\n"
    results, report = run("evaluate --data t.csv", table), tmp_path / "evaluation.html"
    assert (results["films"], results["not drafted"]) == (3, 1)
    assert results["findings"]["effusion"]["films"] == 2
    assert {"sex F", "age 60 and over", "view AP", "machine <i>Acme"} <= results["groups"].keys()
    page = report.read_text()
    assert all(part in page for part in ("This is a CT", "&lt;i&gt;Acme", "data:image/jpeg"))
    said = re.sub('"data:[^"]*"', "", page) + json.dumps(results)
    assert not re.search(r"Smith|Jones|Brown|Patient00|ID00|t\.csv|https?:|<script", said)
    run("evaluate --data t.csv --identifiers --misses 0", table)
    assert "line 3 (Jones.dcm)" in report.read_text()


@pytest.mark.parametrize(
    ("line", "rows", "problem"),
    [
        (
            "evaluate --data t.csv",
            "Jones.dcm,0",
            "No film could be drafted. For 1 of 1: This is a CT",
        ),
        ("evaluate --data t.csv --report t.csv", "Smith.png,0", "ends in .html"),
        ("evaluate --signed", "", "no signed report"),
        ("calibrate --data t.csv --out new", "Smith.png,1", "No film is labelled 0"),
        ("calibrate --data t.csv --out new --sensitivity 0.9", "Smith.png,0", "no such level"),
        ("calibrate --data t.csv --out .", "Smith.png,0", "not empty"),
        ("tune --data t.csv --out new", "Smith.png,0", "use `calibrate`"),
    ],
)
def test_a_failure_leaves_no_result(run, tmp_path, line, rows, problem):
    assert problem in run(line, f"image,abnormal\n{rows}\n")
    assert not [*tmp_path.glob("*.html*"), *tmp_path.glob("new/*")]


def test_signed_reports_are_scored_on_the_record(run, store, chest_draft):
    uids = [add(store, patient_film(number)).study for number in range(2)]
    draft_all(store, Replay(chest_draft))
    sign(store, uids[0], findings="The heart is enlarged.", impression="Cardiomegaly.")
    results = run("evaluate --signed --misses 0")
    assert {name: row["cases"] for name, row in results["findings"].items()} == {
        "abnormal": 1,
        "cardiomegaly": 1,
    }
    assert "flatter the model" in results["notes"]
    assert [e.study for e in audit.events(store) if e.detail == "for evaluation"] == uids[:1]


def test_a_model_of_format_1_is_calibrated_and_watched_for_drift(run, store, tmp_path):
    (tmp_path / "old").mkdir()
    write_format_1(tmp_path / "old")
    table = "image,abnormal,effusion\nSmith.png,0,0\nBrown.dcm,0,0\nJones.dcm,1,1\n"
    results = run("calibrate --data t.csv --model old --out new", table)
    assert {"abnormal, before", "effusion, after"} <= results["cross-validated"].keys()

    old, new = Engine.load("old"), Engine.load("new")
    assert new.version == results["model"] != old.version
    before, after = old.draft("Smith.png"), new.draft("Smith.png")
    scale = Scale(*new.model.settings.scales["abnormal"])
    assert (
        scale(before.abnormal - 1e-4) - 1e-4 < after.abnormal < scale(before.abnormal + 1e-4) + 1e-4
    )
    assert after.abnormal < before.abnormal
    for one, other in zip(before.finding_concepts, after.finding_concepts, strict=True):
        assert one.name == "effusion" or (one.probability, one.call) == (
            other.probability,
            other.call,
        )
    assert drift(store, old.model) is None
    assert {one.verdict for one in drift(store, new.model).measures} == {"too few"}


@torch.no_grad()
def test_tuning_leaves_a_finding_that_is_never_named_as_it_was(engine):
    before, tuned = engine.model, load_model(shipped_model())
    concepts = before.settings.concepts
    coded = SCORED.keys() - {"device"} | {"abnormal"}
    named = named_concepts(tuned, torch.tensor([[float(name in coded) for name in concepts]]))
    for weights in (*tuned.ensemble.heads.parameters(), tuned.ensemble.blend):
        weights -= 1
    tuned.settings.ruled_out_below = dict.fromkeys(SCORED, 0.19)
    restore_unnamed(tuned, before, named)
    for name in ("device", "effusion"):
        row, both = concepts.index(name), (before, tuned)
        kept = [
            torch.equal(*(model.ensemble.heads.evidence.weight[row] for model in both)),
            torch.equal(*(model.ensemble.blend[row] for model in both)),
            tuned.settings.ruled_out_below[name] != 0.19,
        ]
        assert kept == [name == "device"] * 3
