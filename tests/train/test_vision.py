import pickle
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import torch

from cxrcap.imaging.chest import Organ
from cxrcap.imaging.crop import WHOLE_IMAGE, Picture
from cxrcap.models.encoder import ENCODERS, build_encoder
from train.data.features import Features
from train.data.films import REPORTED, SIDE_TASKS, LabelledFilm
from train.data.places import Box
from train.loop.schedule import Choices
from train.vision import pasting
from train.vision.classifier import Classifier, classifier_loss
from train.vision.encoder import EncoderTraining
from train.vision.examples import CachedExamples, Examples
from train.vision.layouts import Outlined, random_layout

from ..imaging.test_chest import SHADES, by_shade, drawn

FILM = drawn()
LABELS = by_shade(FILM).labels[::4, ::4].copy()
CONCEPTS = ["abnormal", "granuloma", "nodule_or_mass", "pneumothorax", "device", "opacity"]


@pytest.mark.parametrize("name", ["granuloma", "nodule", "pneumothorax", "effusion", "opacity"])
def test_a_drawn_finding_is_strongest_in_its_box_and_at_one_lung(name):
    random, shown = np.random.default_rng(0), 0
    for _ in range(10):
        if pasted := pasting.paste(FILM, LABELS, getattr(pasting, name), name, random):
            film, box = pasted
            y, x = np.unravel_index(abs(film - FILM).argmax(), FILM.shape)
            assert box.holds((x + 0.5) / 400, (y + 0.5) / 400)
            assert 45 < x < 355 and 45 < y < 315 and box.width < 0.5
            shown += 1
    assert shown > 6


def test_a_layouts_labels_and_tilt_follow_its_picture():
    random, errors = np.random.default_rng(0), []
    for _ in range(40):
        layout = random_layout(lambda: Outlined(FILM, LABELS), random)
        shades = [np.median(layout.picture[layout.labels == organ]) for organ in SHADES]
        assert shades[2] > shades[0] or layout.glare.any()
        right, left = (np.argwhere(layout.labels == lung).mean(axis=0) for lung in list(Organ)[1:3])
        errors.append(np.arctan2(*left - right) - layout.tilt[layout.labels > 0].mean())
    assert np.quantile(np.abs(errors), 0.8) < np.radians(3)


class SpottedCrops:
    """Every film is black but for one white patch."""

    def __init__(self, paths):
        pixels = np.zeros((200, 200), np.float32)
        pixels[60:100, 120:160] = 1
        self.pictures = dict.fromkeys(paths, Picture(pixels, 1.0))

    def frame(self, _):
        return WHOLE_IMAGE

    def labels(self, _):
        return np.zeros((1, 1), np.uint8)


@pytest.fixture
def examples():
    box = [Box("opacity", 0.6, 0.3, 0.2, 0.2)]
    films = [
        LabelledFilm("a", REPORTED, dict.fromkeys(CONCEPTS, 0.0) | {"opacity": 1.0}, box),
        LabelledFilm("b", "mined", {"opacity": 1.0, "abnormal": 0.0}, box, panels={"opacity": "p"}),
    ]
    return Examples(films, CONCEPTS, SpottedCrops("ab"))


def test_a_box_moves_with_its_film_and_a_mirrored_film_says_so(examples):
    batch = examples.load(torch.zeros(24, dtype=torch.long), np.random.default_rng(0), 48)
    films, masks = batch.films[:, 0].float(), batch.masks[:, 0]
    assert ((films * masks).sum(dim=(1, 2)) / masks.sum(dim=(1, 2))).min() > 150
    on_the_left = masks[:, :, :24].sum(dim=(1, 2)) > masks[:, :, 24:].sum(dim=(1, 2))
    mirrored = batch.labels[:, len(CONCEPTS) + SIDE_TASKS.index("mirrored")]
    assert on_the_left.tolist() == mirrored.bool().tolist() != [False] * 24


def test_a_reading_outweighs_a_mined_label_and_has_its_own_base_rate(examples):
    read, mined = CONCEPTS.index("opacity"), CONCEPTS.index("abnormal")
    assert examples.weights[1, read] > examples.weights[1, mined] == 1
    assert len({0, *examples.sources[1, [read, mined]].tolist()}) == 3


def test_a_teacher_pulls_the_student_its_way_on_a_label_that_is_unknown(examples):
    student, teacher = (
        Classifier(examples.base_rates(), len(CONCEPTS), build_encoder(ENCODERS["efficientnet_b0"]))
        for _ in range(2)
    )
    unknown, weights = CONCEPTS.index("device"), torch.ones(len(examples.tasks))
    teacher.heads.evidence.bias.data[unknown] = 5
    batch = examples.load(torch.ones(2, dtype=torch.long), np.random.default_rng(0), 64)
    for teachers, pull in (([], 0), ([teacher.eval()], -1)):
        classifier_loss(student, batch, weights, teachers).backward()
        assert student.heads.evidence.bias.grad[unknown].sign() == pull


def test_heads_on_cached_maps_learn_a_finding_and_its_place_whatever_the_maps_scale(tmp_path):
    torch.manual_seed(0)
    sick, maps = torch.arange(40) % 2, 300 + 20 * torch.randn(40, 8, 4, 4)
    maps[:, 3, 1, 2] += 200 * sick
    with h5py.File(tmp_path / "maps.h5", "w") as stored:
        stored["maps"], stored["crop"] = maps.numpy(), np.array([WHOLE_IMAGE] * 40)
    with h5py.File(tmp_path / "maps.h5") as stored:
        films = [
            LabelledFilm(row, REPORTED, dict.fromkeys(CONCEPTS, 0.0) | {"opacity": float(one)})
            for row, one in enumerate(sick)
        ]
        cached = CachedExamples(films[:30], CONCEPTS, films[30:], Features(stored, range(40)))
        cached = pickle.loads(pickle.dumps(cached))  # as a worker gets it on macOS
        choices = Choices(16, {"encoder": 0.4}, {"encoder": 30})
        (encoder := torch.nn.Identity()).config = SimpleNamespace(channels=8, crop=32)
        model = EncoderTraining(cached, {}, tmp_path, choices).heads(encoder)
    assert model.encoder is encoder
    column = CONCEPTS.index("opacity")
    assert (model.heads(maps[30:])[:, column] > 0).tolist() == sick[30:].bool().tolist()
    assert model.heads.evidence(maps[31:32])[0, column].argmax() == 4 * 1 + 2


@torch.no_grad()
def test_a_models_heads_carry_over_by_name_and_give_its_logits(examples, engine):
    encoder, model = build_encoder(ENCODERS["efficientnet_b0"]), engine.model
    classifier = EncoderTraining(examples, {}, None).new_classifier(encoder, model)
    classifier.absorb_biases(examples.base_rates())
    maps, rows = torch.rand(1, 256, 2, 2), list(map(model.settings.concepts.index, CONCEPTS))
    theirs = model.ensemble.heads.evidence(maps)[:, rows]
    torch.testing.assert_close(classifier.heads.evidence(maps), theirs, atol=1e-4, rtol=0)
