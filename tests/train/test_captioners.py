import json
import shutil
from copy import copy

import pytest
import torch

from cxrcap import Engine
from cxrcap.language.labeller import Mention
from cxrcap.models.captioners.beams import beam_search
from cxrcap.models.captioners.captioner import CaptionerConfig
from cxrcap.models.captioners.gpt_steps import gpt_scores, gpt_steps
from cxrcap.models.captioners.retrieval import Retrieval
from cxrcap.models.checkpoint import load_model, save_model, shipped_model
from cxrcap.models.gpt import GptConfig, build_network
from train.data.features import encode
from train.data.studies import Study
from train.loop.schedule import Choices
from train.text.captioners import CAPTIONERS
from train.text.captioners.training import CaptionTraining, caption, tokens_of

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
    monkeypatch.setattr("train.text.captioners.selivanov.pretrained_gpt", random_gpt)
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
    words = tokens_of(Study("", "", None, None, said, "", None), labels_first=False)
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


def test_the_label_head_comes_before_the_report():
    study = Study("", "", None, None, *REPORTS[1], None)
    assert tokens_of(study, labels_first=True)[1:3] == ["<cardiomegaly>", "<report>"]
    assert "<cardiomegaly>" not in tokens_of(study, labels_first=False)


def test_the_checkpoint_with_the_best_bleu_is_kept(training):
    CAPTIONERS["sat"](training)
    curve = [
        json.loads(line) for line in (training.work / "sat-toy.curve").read_text().splitlines()
    ]
    kept = torch.load(training.work / "sat-toy.state")["score"]
    assert kept == max(point["geometric mean of BLEU-n"] for point in curve)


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


@torch.no_grad()
def test_stepping_reordered_beams_equals_reading_them_whole():
    gpt, texts = random_gpt("", range(9)).eval(), torch.tensor([[1, 2, 3], [4, 5, 6]])
    step = gpt_steps(gpt)
    step(texts[:, 0], torch.tensor([0, 1]))
    step(texts[:, 1], torch.tensor([0, 1]))
    swapped = step(texts.flip(0)[:, 2], torch.tensor([1, 0]))
    assert torch.allclose(swapped, gpt_scores(gpt, texts.flip(0))[:, -1], atol=1e-5)
