import json
import shutil
from copy import copy
from dataclasses import replace

import pytest
import torch

from cxrcap import Engine
from cxrcap.language.labeller import Mention
from cxrcap.language.vocabulary import MARKERS, Vocabulary
from cxrcap.models.captioners.beams import beam_search
from cxrcap.models.captioners.captioner import CaptionerConfig
from cxrcap.models.captioners.gpt_steps import gpt_scores, gpt_steps
from cxrcap.models.captioners.labels import write_labels
from cxrcap.models.captioners.retrieval import Retrieval
from cxrcap.models.captioners.sat_alone import SatAlone
from cxrcap.models.checkpoint import load_model, save_model, shipped_model
from cxrcap.models.gpt import GptConfig, build_network
from train.data.features import encode
from train.data.studies import Study
from train.loop.schedule import EVERY_STAGE, PAPER, Choices
from train.text.captioners import CAPTIONERS
from train.text.captioners.targets import weighted_tokens
from train.text.captioners.training import CaptionTraining, caption

from ..films import CHEST
from ..test_engine import assert_faithful

REPORTS = [
    ("The heart is normal. Lungs are clear.", "Normal chest."),
    ("The heart is enlarged. No pneumothorax.", "Cardiomegaly."),
]


def random_gpt(_name, tokenizer):
    torch.manual_seed(0)
    return build_network(GptConfig(len(tokenizer), n_layer=1, n_head=6, n_embd=384, n_inner=256))


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """One channel lights up for a large heart."""
    torch.manual_seed(0)
    work, sick = tmp_path_factory.mktemp("captioners"), torch.arange(17) % 2
    maps = 0.05 * torch.randn(17, 256, 16, 16)
    maps[:, :64] += 2 * sick[:, None, None, None] - 1
    features = encode(lambda m: (m, m[:, :, 0, 0]), [maps], 17, work / "f.h5")
    studies = [Study("", "train", None, None, *REPORTS[kind], None) for kind in sick]
    return CaptionTraining(
        studies, features, sick[:, None].float(), work, "toy", Choices(epochs=36)
    )


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * name.endswith(("-together", "-no-head")))
        for name in CAPTIONERS
    ],
)
def test_every_captioner_learns_and_runs_in_the_engine(training, name, tmp_path, monkeypatch):
    monkeypatch.setattr("train.text.captioners.language_model.pretrained_gpt", random_gpt)
    model = load_model(shipped_model())
    model.captioner = CAPTIONERS[name](training)
    normal, sick = caption(model.captioner, training.features.subset([2, 3]))
    assert normal["findings"][0] == "the heart is normal"
    assert sick["findings"][0] == "the heart is enlarged"
    best = {
        "findings": ["the heart is enlarged", "no pneumothorax"],
        "impression": ["cardiomegaly"],
    }
    assert (sick == best) == (name != "stacked-second-beam")

    shutil.copytree(shipped_model(), tmp_path, dirs_exist_ok=True)
    save_model(model, tmp_path)
    engine = Engine.load(tmp_path)
    assert caption(engine.model.captioner, training.features.subset([2])) == [normal]
    assert_faithful(engine.draft(CHEST))


def test_a_captioners_sentences_stand_only_where_the_calls_allow(engine, chest_draft, monkeypatch):
    said = "The heart is markedly enlarged. The aorta is quite tortuous. Osseous structures intact."
    study = Study("", "", None, None, said, "", None)
    words = [word for word, _ in weighted_tokens(study, labels_first=False)]
    captioner = Retrieval(
        CaptionerConfig("Retrieval", ["<pad>", "<unknown>", *words], 256, 256, 0, 1)
    )
    captioner.texts[0, : len(words)] = torch.tensor(captioner.vocabulary.encode(words))
    monkeypatch.setattr(engine.model, "captioner", captioner)
    calls = [Mention("cardiomegaly", "absent"), Mention("aorta"), Mention("spine", "absent")]
    draft = engine.write(copy(chest_draft.reading), calls)
    assert_faithful(draft)
    assert "The aorta is quite tortuous." in draft.findings
    assert "enlarged" not in draft.findings


def test_the_label_head_comes_before_the_report_and_findings_count_for_more():
    study = Study("", "", None, None, *REPORTS[1], None)
    weights = dict(weighted_tokens(study, labels_first=True))
    assert list(weights)[1:3] == ["<cardiomegaly>", "<report>"]
    assert weights["<cardiomegaly>"] > weights["enlarged"] > weights["pneumothorax"]
    assert "<cardiomegaly>" not in dict(weighted_tokens(study, labels_first=False))


def test_a_label_is_written_from_its_threshold_though_no_label_is_likelier():
    vocabulary = Vocabulary(MARKERS)
    chances = torch.zeros(1, len(vocabulary))
    # The aorta has 0.3 in 0.8 of what the heart, which comes first, leaves.
    chances[0, vocabulary.encode(["<cardiomegaly>", "<aorta>", "<report>"])] = torch.tensor(
        [0.2, 0.3, 0.5]
    )

    def labels(threshold):
        (text,) = write_labels(lambda *_: chances.log(), 1, vocabulary, threshold, chances.device)
        return [vocabulary.tokens[token] for token in text[1:]]

    assert labels(0.4) == ["<report>"]
    assert labels(0.35) == ["<aorta>", "<report>"]
    assert labels(0.15) == ["<cardiomegaly>", "<aorta>", "<report>"]


@pytest.mark.parametrize(
    "name",
    ["sat", *(pytest.param(n, marks=pytest.mark.slow) for n in ("stacked", "cross-attention"))],
)
def test_the_papers_size_has_its_widths_beam_and_checkpoint(training, name, tmp_path, monkeypatch):
    monkeypatch.setattr("train.text.captioners.language_model.pretrained_gpt", random_gpt)
    choices = Choices(epochs=1, batch_size={EVERY_STAGE: 16}, size=PAPER)
    config = CAPTIONERS[name](replace(training, work=tmp_path, choices=choices)).config
    if name == "cross-attention":
        assert (config.attention_size, config.attention_heads) == (384, 6)
        return
    assert (config.sat["embedding_size"], config.sat["hidden_size"]) == (100, 512)
    assert config.beam_rank == (name == "stacked")
    (point,) = map(json.loads, (tmp_path / "sat-toy.curve").read_text().splitlines())
    assert torch.load(tmp_path / "sat-toy.state")["score"] == point["geometric mean of BLEU-n"]


@torch.no_grad()
@pytest.mark.parametrize("options", [{}, {"overview": True, "recalls_labels": True}])
def test_sat_steps_as_it_reads_when_a_film_drops_out(options):
    sat = SatAlone(CaptionerConfig("SatAlone", list(MARKERS), 8, 4, **options)).eval()
    maps, text = torch.randn(2, 8, 4, 4), ["<opening>", "<aorta>", "<report>", "<start>"]
    texts = torch.tensor([sat.vocabulary.encode(text)] * 2)
    step = sat.steps(maps)
    step(texts[:, 0], torch.tensor([0, 1]))
    step(texts[:, 1], torch.tensor([0, 1]))
    alone = step(texts[1:, 2], torch.tensor([1]))
    assert torch.allclose(alone, sat(maps, texts)[1:, -1], atol=1e-5)


def test_beams_find_what_a_greedy_search_misses():
    # After token 1, token 2 is likelier than 3, but only 3 surely leads to the stop, 4.
    table = torch.tensor(
        [[1, 1, 1, 1, 1], [0, 0, 6, 4, 0], [0, 3, 0, 3, 4], [0, 0, 0, 0, 1], [1, 1, 1, 1, 1]]
    ).log()

    def search(begun, **options):
        rules = {"stops": [4], "barred": [0], "device": torch.device("cpu")}
        return beam_search(lambda tokens, _: table[tokens], begun, **rules, **options)

    assert search([[1]], beams=1) == [[1, 2, 4]]
    assert search([[1], [2, 1, 2, 3]], beams=2) == [[1, 3, 4], [2, 1, 2, 3, 4]]
    assert search([[1]], beams=2, rank=1) == [[1, 2, 4]]


def test_a_beam_gains_nothing_by_repeating_itself():
    table = torch.tensor([[1, 1, 1, 1], [0, 0, 1, 0], [0, 4, 0, 6], [1, 1, 1, 1]]).log()

    def length(**options):
        rules = {"beams": 2, "stops": [3], "barred": [0], "bonus": 1.0, "device": table.device}
        return len(beam_search(lambda tokens, _: table[tokens], [[1]], **rules, **options)[0])

    assert length(bonus_for_repeats=False) < 10 < length()


@torch.no_grad()
def test_stepping_reordered_beams_equals_reading_them_whole():
    gpt, texts = random_gpt("", range(9)).eval(), torch.tensor([[1, 2, 3], [4, 5, 6]])
    step = gpt_steps(gpt)
    step(texts[:, 0], torch.tensor([0, 1]))
    step(texts[:, 1], torch.tensor([0, 1]))
    swapped = step(texts.flip(0)[:, 2], torch.tensor([1, 0]))
    assert torch.allclose(swapped, gpt_scores(gpt, texts.flip(0))[:, -1], atol=1e-5)
