"""The gate: whether a film is a frontal chest radiograph, and which way up."""

import numpy as np
import torch

from .draft import Reading
from .errors import LateralFilmError, RefusedFilmError
from .imaging.radiograph import Radiograph
from .models.checkpoint import Model
from .models.gate import KINDS, QUARTER_TURNS

MIN_SIDE = 100
_ADVICE = "Upload a frontal chest radiograph."
_RADIOGRAPH_MODALITIES = ("", "CR", "DX", "RG", "DR", "XR", "OT", "SC")
_MODALITY_NAMES = {
    "CT": "a CT",
    "MG": "a mammogram",
    "MR": "an MR image",
    "NM": "a nuclear medicine image",
    "PT": "a PET image",
    "RF": "a fluoroscopy image",
    "SEG": "a segmentation",
    "US": "an ultrasound image",
    "XA": "an angiogram",
}
_LATERAL_VIEWS = ("LL", "RL", "LAT", "LATERAL")
_LATERAL = f"This looks like a lateral view, which the model does not read. {_ADVICE}"
_INVERTED = "The film looks inverted (bones dark). The model read it with black and white swapped."
_ROTATED = "The film looks rotated. The model read it turned upright; check left and right."


def check_tags(film: Radiograph) -> None:
    if film.modality not in _RADIOGRAPH_MODALITIES:
        name = _MODALITY_NAMES.get(film.modality, "not a radiograph, by its modality tag")
        raise RefusedFilmError(f"This is {name}. {_ADVICE}")
    if film.frames > 1:
        raise RefusedFilmError(f"This is a series of {film.frames} frames. {_ADVICE}")
    if film.view in _LATERAL_VIEWS:
        raise LateralFilmError(_LATERAL)
    rows, columns = film.levels.shape
    if min(rows, columns) < MIN_SIDE:
        raise RefusedFilmError(
            f"The image is {columns} x {rows} pixels; the model needs {MIN_SIDE} a side. {_ADVICE}"
        )


def encode_upright(film: Radiograph, model: Model, device: torch.device) -> Reading:
    """One encoder pass, and another only after putting an inverted or rotated film right."""
    square = film.square()
    if square.std() < 0.004:
        raise RefusedFilmError(f"The image is blank. {_ADVICE}")
    turns, warnings = 0, list[str]()
    while True:
        features = model.encoder(torch.from_numpy(square)[None, None].to(device))
        kind = KINDS[int(model.gate(features).argmax())]
        if kind == "frontal":
            return Reading(features[0].half().cpu().numpy(), turns, warnings)
        if kind == "inverted" and _INVERTED not in warnings:
            square = 1 - square
            warnings.append(_INVERTED)
        elif kind in QUARTER_TURNS and not turns:
            turns = QUARTER_TURNS[kind]
            square = np.rot90(square, -turns).copy()
            warnings.append(_ROTATED)
        elif kind == "lateral":
            raise LateralFilmError(_LATERAL)
        else:
            raise RefusedFilmError(f"This does not look like a chest radiograph. {_ADVICE}")
