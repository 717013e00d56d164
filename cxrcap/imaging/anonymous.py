"""A film written anew, with its pixels and what the gate reads but nothing of the patient."""

import re
from fractions import Fraction
from io import BytesIO

from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.valuerep import format_number_as_ds

from ..errors import RefusedFilmError
from .dicom import ADULT_AGE, MANUFACTURER
from .radiograph import Radiograph


def anonymous_dicom(film: Radiograph, name: str, study_uid: str, instance_uid: str) -> bytes:
    """Nothing is copied but what is listed here. Text burned into the pixels stays."""
    if film.frames > 1:  # its first frame would pass for a film
        raise RefusedFilmError(f"This is a series of {film.frames} frames. Upload a single film.")
    if film.flaw:
        raise RefusedFilmError(film.flaw)
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.ImplementationVersionName = MANUFACTURER  # its window is not judged again
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.PatientName, dataset.StudyInstanceUID = name, study_uid
    dataset.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[instance_uid])
    dataset.SOPInstanceUID = instance_uid
    dataset.set_pixel_data(film.levels, "MONOCHROME2", 16, generate_instance_uid=False)

    black, white = film.window
    dataset.WindowCenter = format_number_as_ds((black + white) / 2)
    dataset.WindowWidth = format_number_as_ds(float(white - black))
    dataset.VOILUTFunction = "LINEAR_EXACT"
    if film.spacing_mm:
        dataset.PixelSpacing = list(map(format_number_as_ds, film.spacing_mm))
    elif film.pixel_aspect != 1:
        ratio = Fraction(film.pixel_aspect).limit_denominator(10_000)
        dataset.PixelAspectRatio = [ratio.numerator, ratio.denominator]
    if film.shutter:
        left, top, right, bottom = film.shutter
        dataset.ShutterShape = "RECTANGULAR"
        dataset.ShutterLeftVerticalEdge, dataset.ShutterRightVerticalEdge = left + 1, right
        dataset.ShutterUpperHorizontalEdge, dataset.ShutterLowerHorizontalEdge = top + 1, bottom
    dataset.Modality, dataset.BodyPartExamined, dataset.ViewPosition = (
        re.sub("[^A-Z]+", " ", code)[:16] for code in (film.modality, film.body_part, film.view)
    )
    if film.age_years is not None:  # only whether this is a child
        dataset.PatientAge = f"{1 if film.age_years < ADULT_AGE else ADULT_AGE:03}Y"
    dataset.save_as(stream := BytesIO(), enforce_file_format=True)
    return stream.getvalue()
