"""DICOM bytes to a data set, at a cost in time and memory that no file can raise."""

import logging
import math
import warnings
import zlib
from io import BytesIO

import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue

from ..errors import UnreadableFilmError
from .limits import MAX_DICOM_ELEMENTS, MAX_FILE_BYTES, check_file_size

# pydicom quotes the values that it finds irregular, and those can be a patient's.
warnings.filterwarnings("ignore", module=r"pydicom\.")
logging.getLogger("pydicom").setLevel(logging.CRITICAL)


def is_dicom(start: bytes) -> bool:
    """With no preamble, a file opens on the meta group or the identifying group."""
    return start[128:132] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00", b"\x00\x08")


class _ReadLimitedStream(BytesIO):
    """A file that is zeros after its header parses as millions of empty elements."""

    reads_left = 2 * MAX_DICOM_ELEMENTS  # one for an element's tag, one for its value

    def read(self, size: int | None = -1) -> bytes:
        self.reads_left -= 1
        if self.reads_left < 0:
            raise UnreadableFilmError(
                f"This DICOM file is damaged, or has over {MAX_DICOM_ELEMENTS:,} elements. "
                "Export it again."
            )
        return super().read(size)


def parse(content: bytes) -> Dataset:
    """The data set always names its transfer syntax."""
    stream = _ReadLimitedStream(content)
    read_preamble(stream, force=True)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, _vr, _length: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        # pydicom would inflate without a limit.
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        inflated = inflater.decompress(stream.read(), MAX_FILE_BYTES + 1)
        check_file_size(len(inflated))
        if not inflater.eof:  # zeros in place of the rest would inflate to a pattern
            raise UnreadableFilmError("This DICOM file is cut short or damaged. Export it again.")
        dataset = read_dataset(_ReadLimitedStream(inflated), False, True)
        dataset.file_meta = FileMetaDataset(meta)
        return dataset

    stream.seek(0)
    dataset = pydicom.dcmread(stream, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def text_of(dataset: Dataset, keyword: str) -> str:
    return str(_value_of(dataset, keyword) or "").replace("\0", "").strip()


def numbers_of(dataset: Dataset, keyword: str) -> list[float]:
    """None of them unless all are finite numbers. Some writers use their locale's decimal comma."""
    value = _value_of(dataset, keyword)
    if isinstance(value, bytes):
        value = value.decode("latin-1").split("\\")
    parts = value if isinstance(value, MultiValue | list) else [value]
    try:
        numbers = [float(str(part).strip("\0").replace(",", ".")) for part in parts if part != ""]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def number_of(dataset: Dataset, keyword: str) -> float | None:
    return next(iter(numbers_of(dataset, keyword)), None)


def _value_of(dataset: Dataset, keyword: str) -> object:
    try:
        return dataset.get(keyword)
    except Exception:  # pydicom converts a value when it is first asked for, and can fail any way
        return None
