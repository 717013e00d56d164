"""Every form that a report leaves in, by name."""

import zipfile
from io import BytesIO
from typing import NamedTuple

_DICOM = "application/dicom"
FORMATS = {  # name: the end of a file's name, its media type
    "text": (".txt", "text/plain; charset=utf-8"),
    "pdf": (".pdf", "application/pdf"),
    "fhir": (".fhir.json", "application/fhir+json"),
    "sr": (".sr.dcm", _DICOM),
    "dicom-pdf": (".pdf.dcm", _DICOM),
    "overlay": (".overlay.dcm", _DICOM),
}


class Export(NamedTuple):
    name: str  # of the file; it holds nothing of the patient's
    media_type: str
    content: bytes


def bundled(uid: str, overlays: list[Export]) -> Export:
    with zipfile.ZipFile(stream := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for file in overlays:
            archive.writestr(file.name, file.content)
    return Export(f"report-{uid[:8]}.overlays.zip", "application/zip", stream.getvalue())
