"""Films for tests, made from the chest radiograph in the pydicom-data package."""

import zipfile
from functools import cache
from importlib.resources import files
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from cxrcap.drafting.screening import Screener
from cxrcap.imaging.measurements import Anatomy, CardiothoracicRatio
from cxrcap.imaging.read import read_film

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
SAMPLES = Path(str(files("data_store") / "data"))
CHEST = SAMPLES / "RG1_UNCR.dcm"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is not here")
# The gate's checks of tags and size, and the square inside a film's borders.
prepare = Screener(None, 256, None).prepare


@cache
def chest(columns=320, rows=340):
    """The chest film at this size, 0..1."""
    return cv2.resize(read_film(CHEST).pixels, (columns, rows), interpolation=cv2.INTER_AREA).clip(
        0, 1
    )


def image_bytes(array, kind="PNG", **options):
    stream = BytesIO()
    (array if isinstance(array, Image.Image) else Image.fromarray(array)).save(
        stream, kind, **options
    )
    return stream.getvalue()


def chest_png():
    return image_bytes(np.rint(chest() * 255).astype(np.uint8))


def dicom_bytes(stored=None, photometric="MONOCHROME2", **tags):
    stored = np.rint(chest() * 4095).astype(np.uint16) if stored is None else stored
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.SOPClassUID = uid.ComputedRadiographyImageStorage
    dataset.Modality = "CR"
    dataset.StudyInstanceUID = uid.generate_uid()
    dataset.SeriesInstanceUID = uid.generate_uid()
    dataset.set_pixel_data(stored, photometric, 8 * stored.itemsize)
    dataset.update(tags)
    return _file_bytes(dataset)


def _file_bytes(dataset):
    dataset.save_as(stream := BytesIO(), enforce_file_format=True)
    return stream.getvalue()


def with_codestream(dicom, codestream, syntax):
    dataset = dcmread(BytesIO(dicom))
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate([codestream])
    dataset["PixelData"].VR = "OB"
    return _file_bytes(dataset)


def zipped(**members):
    with zipfile.ZipFile(stream := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def patient_film(number, **tags):
    identity = {
        "PatientName": f"Test^Patient{number:03}",
        "PatientID": f"ID{number:03}",
        "PatientBirthDate": "19500102",
        "StudyDate": "20260301",
    }
    return dicom_bytes(**identity | tags)


def anatomy(magnified=False, has_ratio=True):
    """Outlines of the chest film, roughly, with a cardiothoracic ratio of 0.45."""

    def oval(x, y, across, down):
        angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
        points = np.c_[x + across * np.cos(angles), y + down * np.sin(angles)]
        return [(x, y) for x, y in points.round(4).tolist()]

    lines = ((0.36, 0.6), (0.72, 0.6)), ((0.1, 0.72), (0.9, 0.72))
    ratio = CardiothoracicRatio(0.45, *lines, magnified) if has_ratio else None
    lungs = oval(0.27, 0.5, 0.17, 0.35), oval(0.73, 0.5, 0.17, 0.35)
    return Anatomy(*lungs, oval(0.54, 0.6, 0.18, 0.13), ratio)
