"""DICOM files, with or without a preamble."""

import logging
import warnings
from io import BytesIO
from subprocess import SubprocessError
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, pixel_array

from ..errors import RefusedFilmError, UnreadableFilmError
from . import isolated
from .display import render
from .radiograph import WHITE, Identity, Radiograph, check_pixel_count, to_levels

# pydicom quotes the values that it finds irregular, and those can be a patient's.
warnings.filterwarnings("ignore", module=r"pydicom\.")
logging.getLogger("pydicom").setLevel(logging.CRITICAL)

_SAFE_DECODERS = {
    uid.JPEGBaseline8Bit: "pillow",
    uid.JPEG2000: "pillow",
    uid.JPEG2000Lossless: "pillow",
    uid.RLELossless: "pydicom",
}
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


def has_dicom_prefix(start: bytes) -> bool:
    return start[128:132] == b"DICM"


def starts_like_a_data_set(start: bytes) -> bool:
    """With no preamble, a file opens on the meta group or the identifying group."""
    return start[:2] in (b"\x02\x00", b"\x08\x00", b"\x00\x08")


def read_dicom(stream: BytesIO) -> Radiograph:
    dataset = pydicom.dcmread(stream, force=True)
    _check_has_pixels(dataset)
    check_pixel_count(dataset.Rows, dataset.Columns)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    try:
        stored = _first_frame(dataset, stream)
    except (RuntimeError, ValueError, SubprocessError) as error:
        syntax = dataset.file_meta.TransferSyntaxUID
        raise UnreadableFilmError(
            f"The pixels ({syntax.name if syntax.keyword else 'unknown encoding'}) are cut short "
            "or cannot be decoded. Export the film again, uncompressed if you can."
        ) from error

    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)
    if stored.ndim == 3:
        grey = stored[..., :3] @ _LUMA
        levels, window = to_levels(grey, float(grey.min()), float(grey.max())), (0.0, float(WHITE))
    else:
        levels, window = render(stored, dataset)
    return Radiograph(
        levels,
        window,
        spacing_mm=_spacing(dataset),
        modality=_text(dataset, "Modality").upper(),
        body_part=_text(dataset, "BodyPartExamined").upper(),
        view=_text(dataset, "ViewPosition").upper(),
        frames=int(dataset.get("NumberOfFrames") or 1),
        identity=Identity(
            patient_name=_text(dataset, "PatientName"),
            patient_id=_text(dataset, "PatientID"),
            birth_date=_text(dataset, "PatientBirthDate"),
            sex=_text(dataset, "PatientSex"),
            study_date=_text(dataset, "StudyDate"),
            study_time=_text(dataset, "StudyTime"),
            accession=_text(dataset, "AccessionNumber"),
            study_uid=_text(dataset, "StudyInstanceUID"),
        ),
    )


def _first_frame(dataset: Dataset, stream: BytesIO) -> NDArray[Any]:
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax.is_compressed and syntax not in _SAFE_DECODERS:
        return isolated.first_frame(stream.getvalue())
    return pixel_array(dataset, index=0, decoding_plugin=_SAFE_DECODERS.get(syntax, ""))


def _check_has_pixels(dataset: Dataset) -> None:
    if dataset.get("PixelData"):
        return
    if "DirectoryRecordSequence" in dataset:
        raise RefusedFilmError("This is a disc index (DICOMDIR). Use the image files beside it.")
    if dataset.get("Modality") == "SR":
        raise RefusedFilmError("This is a structured report, with no pixels. Upload the film.")
    if "SOPClassUID" not in dataset:
        raise UnreadableFilmError("This DICOM file is cut short or damaged. Export it again.")
    raise RefusedFilmError(
        "This DICOM file has no pixels: it is a header alone, or was cut short. Export it again."
    )


def _text(dataset: Dataset, keyword: str) -> str:
    return str(dataset.get(keyword) or "").strip()


def _spacing(dataset: Dataset) -> tuple[float, float] | None:
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        try:
            between_rows, between_columns = (float(value) for value in dataset.get(keyword))
        except (TypeError, ValueError):
            continue
        if 0 < between_rows < np.inf and 0 < between_columns < np.inf:
            return between_rows, between_columns
    return None
