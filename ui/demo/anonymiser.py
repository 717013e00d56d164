"""A visitor's film, with nothing left in it that could name a patient."""

import hashlib

from pydicom.uid import generate_uid

from cxrcap.errors import RefusedFilmError
from cxrcap.imaging.anonymous import anonymous_dicom
from cxrcap.imaging.read import decode_film
from cxrcap.store.grouping import study_digest

from .visit import Visit

MAX_PIXELS = 20_000_000


def anonymised(visit: Visit, content: bytes) -> bytes:
    """Within one visit, the films of a study still share a study UID."""
    film = decode_film(content)
    if film.levels.size > MAX_PIXELS:
        raise RefusedFilmError(f"This demo takes up to {MAX_PIXELS // 10**6} megapixels.")
    digest = hashlib.sha256(content).hexdigest()
    study_uid = generate_uid(entropy_srcs=[visit.secret, study_digest(film) or digest])
    instance_uid = generate_uid(entropy_srcs=[visit.secret, "film", digest])
    number = visit.numbers.setdefault(study_uid, len(visit.numbers) + 1)
    return anonymous_dicom(film, f"Study {number}", study_uid, instance_uid)
