"""Small files that unpack to a great deal, read by a process that has little memory to spare."""

import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from functools import cache
from io import BytesIO

import numpy as np
import pydicom
import pytest
from pydicom import uid

from cxrcap.imaging import limits

from ..films import ROOT, chest_png, dicom_bytes, image_bytes, with_codestream, zipped

SPARE_BYTES = 700 * 2**20
IMPORTER = f"""
import json, resource, sys, psutil
from pathlib import Path
from cxrcap.store.database import Store
from cxrcap.store.intake import Source
from cxrcap.service.importing import import_files
store = Store(Path(sys.argv[1]))
cap = psutil.Process().memory_info().vms + {SPARE_BYTES}
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
arrivals = import_files(store, sys.argv[2:], Source("reader"))
print(json.dumps([[one.file, one.reason] for one in arrivals]))
"""
TINY = np.zeros((8, 8), np.uint8)


def png_that_claims(side):
    header = b"IHDR" + struct.pack(">II", side, side) + chest_png()[24:29]
    return chest_png()[:12] + header + struct.pack(">I", zlib.crc32(header)) + chest_png()[33:]


def jpeg_that_claims(side):
    content = bytearray(image_bytes(TINY, "JPEG"))
    struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, side, side)
    return bytes(content)


def rle_runs(count):
    return struct.pack("<16L", 1, 64, *[0] * 14) + b"\x81\0" * count


@cache
def deflated_zeros(megabytes):
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return (packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)) * megabytes + b"\3\0"


def dicom_meta(syntax):
    meta = pydicom.dcmread(BytesIO(dicom_bytes(TINY))).file_meta
    meta.TransferSyntaxUID = syntax
    pydicom.filewriter.write_file_meta_info(stream := BytesIO(), meta)
    return bytes(128) + b"DICM" + stream.getvalue()


def zip_of_zeros(megabytes, claimed_bytes, copies=1):
    with zipfile.ZipFile(stream := BytesIO(), "w") as archive:
        for copy in range(copies):
            archive.writestr(member := zipfile.ZipInfo(f"{copy}.dcm"), deflated_zeros(megabytes))
            member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, claimed_bytes
    return stream.getvalue()


def zip_with_a_vast_index(path):
    size = 1500 * 2**20
    with path.open("wb") as stream:
        stream.write(b"PK\3\4")
        stream.seek(size)
        stream.write(struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, size - 4, 4, 0))


def sparse(path, size, start):
    path.write_bytes(start)
    os.truncate(path, size)


def nested(depth):
    return zipped(inner=nested(depth - 1)) if depth else chest_png()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
def test_what_is_past_a_limit_is_refused_within_a_memory_cap(tmp_path):
    bombs = {
        "png": (png_that_claims(12_000), "80 million pixels"),
        "vast png": (png_that_claims(60_000), "80 million pixels"),
        "jpeg": (jpeg_that_claims(60_000), "80 million pixels"),
        "dicom": (dicom_bytes(TINY, Rows=60_000, Columns=60_000), "80 million pixels"),
        "frames": (dicom_bytes(TINY, NumberOfFrames=2**30), "cut short"),
        "codestream": (
            with_codestream(dicom_bytes(TINY), jpeg_that_claims(13_000), uid.JPEGBaseline8Bit),
            "cannot be decoded",
        ),
        "codestream for GDCM": (
            with_codestream(dicom_bytes(TINY), jpeg_that_claims(60_000), uid.JPEGExtended12Bit),
            "cannot be decoded",
        ),
        "runs": (with_codestream(dicom_bytes(TINY), rle_runs(2**23), uid.RLELossless), "decoded"),
        "deflated": (
            dicom_meta(uid.DeflatedExplicitVRLittleEndian) + deflated_zeros(4000),
            "larger than 256 MB",
        ),
        "elements": (dicom_meta(uid.ImplicitVRLittleEndian) + bytes(2**23), "250,000 elements"),
        "member": (zip_of_zeros(2000, 2000 * 2**20), "larger than 256 MB"),
        "understated": (zip_of_zeros(2000, 1000), "damaged inside the zip"),
        "total": (zip_of_zeros(1, 250 * 2**20, copies=40), "8 GB"),
        "count": (zip_of_zeros(0, 0, copies=limits.MAX_ZIP_FILES + 1), "10,000 files"),
        "inner total": (zipped(a=zip_of_zeros(1, 250 * 2**20, copies=40)), "8 GB"),
        "depth": (nested(limits.MAX_ZIP_DEPTH + 1), "3 deep"),
    }
    expected = {name: reason for name, (_, reason) in bombs.items()}
    for name, (content, _) in bombs.items():
        (tmp_path / name).write_bytes(content)
    sparse(tmp_path / "file", 2**32, chest_png())
    sparse(tmp_path / "zip", 2**32, b"PK\3\4")
    zip_with_a_vast_index(tmp_path / "index")
    (tmp_path / "within").write_bytes(nested(limits.MAX_ZIP_DEPTH))
    expected |= {"file": "256 MB", "zip": "2,048 MB", "index": "10,000 files", "within": "None"}

    files = [tmp_path / name for name in expected]
    command = [sys.executable, "-c", IMPORTER, tmp_path / "home", *files]
    output = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    for (file, reason), words in zip(json.loads(output), expected.values(), strict=True):
        assert words in str(reason), file
