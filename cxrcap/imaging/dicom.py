"""DICOM files, with or without a preamble."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut

from ..errors import NoImageError, RefusedFilmError, UnreadableFilmError
from .contrast import Window
from .display import render
from .limits import check_pixel_count
from .parsing import numbers_of, parse, text_of
from .radiograph import RADIOGRAPH_MODALITIES, WHITE, Identity, Levels, Radiograph, to_levels
from .shutter import Mask, box_of, opening_of
from .syntaxes import first_frame
from .zeros import flaw_of_zeros

MANUFACTURER = "cxrcap"  # on every object that cxrcap writes

ADULT_AGE = 16  # in years
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)
_AGE_UNITS_A_YEAR = {"D": 365.25, "W": 52.18, "M": 12, "Y": 1}
_MAX_PIXEL_ASPECT = 10  # a pixel's longer side over its shorter
_UNPROCESSED = (
    "This is a raw detector image (FOR PROCESSING), which is not meant to be read. "
    "Upload the FOR PRESENTATION image of the same exposure."
)


def read_dicom(content: bytes) -> Radiograph:
    dataset = parse(content)
    _check_is_an_image(dataset)
    check_pixel_count(dataset.Rows, dataset.Columns)
    stored = first_frame(dataset, content)

    modality, spacing = text_of(dataset, "Modality").upper(), _spacing(dataset)
    pixel_aspect = _pixel_aspect(dataset, spacing)
    opening = opening_of(dataset, stored.shape[:2], pixel_aspect)
    is_radiograph = modality in RADIOGRAPH_MODALITIES
    levels, window = _grey_levels(stored, dataset, opening, is_radiograph)
    is_padded = opening is not None or numbers_of(dataset, "PixelPaddingValue") == [0]
    flaw = flaw_of_zeros(stored, levels, is_padded) if is_radiograph else ""
    if opening is not None:
        levels *= opening
    return Radiograph(
        levels,
        window,
        spacing_mm=spacing,
        pixel_aspect=pixel_aspect,
        shutter=None if opening is None else box_of(opening),
        flaw=_UNPROCESSED if _is_for_processing(dataset) else flaw,
        modality=modality,
        body_part=text_of(dataset, "BodyPartExamined").upper(),
        view=text_of(dataset, "ViewPosition").upper(),
        frames=int(dataset.NumberOfFrames),
        identity=Identity(
            patient_name=text_of(dataset, "PatientName"),
            patient_id=text_of(dataset, "PatientID"),
            birth_date=text_of(dataset, "PatientBirthDate"),
            sex=text_of(dataset, "PatientSex"),
            study_date=text_of(dataset, "StudyDate"),
            study_time=text_of(dataset, "StudyTime"),
            accession=text_of(dataset, "AccessionNumber"),
            study_uid=text_of(dataset, "StudyInstanceUID"),
            issuer=text_of(dataset, "IssuerOfPatientID"),
        ),
        age_years=_age_years(dataset),
        instance_uid=text_of(dataset, "SOPInstanceUID"),
    )


def _check_is_an_image(dataset: Dataset) -> None:
    if dataset.get("PixelData"):
        if text_of(dataset, "Manufacturer") == MANUFACTURER:
            raise NoImageError("This is a heat map that cxrcap made. Upload the film itself.")
        return
    if "DirectoryRecordSequence" in dataset:
        raise NoImageError("This is a disc index (DICOMDIR). Use the image files beside it.")
    if dataset.get("Modality") == "SR":
        raise NoImageError("This is a structured report, with no pixels. Upload the film.")
    if not (kind := dataset.get("SOPClassUID")):
        raise UnreadableFilmError("This DICOM file is cut short or damaged. Export it again.")
    if kind.keyword and "Image" not in kind.keyword:
        name = kind.name.removesuffix(" Storage")
        raise NoImageError(f"This DICOM object ({name}) has no pixels. Upload the film.")
    raise RefusedFilmError(
        "This DICOM file has no pixels: it is a header alone, or was cut short. Export it again."
    )


def _grey_levels(
    stored: NDArray[Any], dataset: Dataset, opening: Mask | None, is_radiograph: bool
) -> tuple[Levels, Window]:
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)
    if stored.ndim == 3:
        grey = stored[..., :3] @ _LUMA
        return to_levels(grey, float(grey.min()), float(grey.max())), (0.0, float(WHITE))
    is_settled = dataset.file_meta.get("ImplementationVersionName") == MANUFACTURER
    return render(stored, dataset, opening, may_refit=is_radiograph and not is_settled)


def _is_for_processing(dataset: Dataset) -> bool:
    """C.8.11.1.1.1: the detector's own values, before the maker's processing."""
    if intent := text_of(dataset, "PresentationIntentType").upper():
        return "PROCESSING" in intent
    return text_of(dataset, "SOPClassUID") == uid.DigitalXRayImageStorageForProcessing


def _pair(dataset: Dataset, keyword: str) -> tuple[float, float] | None:
    """A pixel's height and width, if they are plausible."""
    match numbers_of(dataset, keyword):
        case [down, across] if 0 < max(down, across) <= _MAX_PIXEL_ASPECT * min(down, across):
            return down, across
    return None


def _spacing(dataset: Dataset) -> tuple[float, float] | None:
    keywords = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
    return next(filter(None, (_pair(dataset, keyword) for keyword in keywords)), None)


def _pixel_aspect(dataset: Dataset, spacing: tuple[float, float] | None) -> float:
    """C.7.6.3.1.7: the ratio is for files that give no spacing."""
    down, across = spacing or _pair(dataset, "PixelAspectRatio") or (1.0, 1.0)
    return down / across


def _age_years(dataset: Dataset) -> float | None:
    """Anonymisers write an age of zero, or the study's date as the birth date: both are unknown."""
    if (age := re.fullmatch(r"(\d{1,3})([DWMY])", text_of(dataset, "PatientAge"))) and int(age[1]):
        return int(age[1]) / _AGE_UNITS_A_YEAR[age[2]]
    with suppress(ValueError):
        born, studied = (
            datetime.strptime(text_of(dataset, keyword), "%Y%m%d")
            for keyword in ("PatientBirthDate", "StudyDate")
        )
        if born < studied:
            return (studied - born).days / _AGE_UNITS_A_YEAR["D"]
    return None
