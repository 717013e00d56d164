"""Decodes DICOM pixels in a process of its own: on a damaged file, GDCM takes its process down."""

import subprocess
import sys
from io import BytesIO
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom.pixels import pixel_array

_TIMEOUT_SECONDS = 120


def first_frame(content: bytes) -> NDArray[Any]:
    """Raises `subprocess.SubprocessError` if the decoder fails, crashes or hangs."""
    child = subprocess.run(
        [sys.executable, __file__],
        input=content,
        capture_output=True,
        check=True,
        timeout=_TIMEOUT_SECONDS,
    )
    return np.asarray(np.load(BytesIO(child.stdout)))


if __name__ == "__main__":
    dataset, output = pydicom.dcmread(BytesIO(sys.stdin.buffer.read()), force=True), BytesIO()
    np.save(output, pixel_array(dataset, index=0))
    sys.stdout.buffer.write(output.getvalue())
