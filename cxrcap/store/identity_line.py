"""The line that names a study's patient, on the page and in every export."""

from ..imaging.radiograph import Identity
from .dates import date_of, when_taken


def identity_line(identity: Identity) -> str:
    """All but the name. Empty if the film gave no details."""
    parts = {
        "ID": identity.patient_id,
        "Born": date_of(identity.birth_date) or identity.birth_date,
        "Sex": identity.sex,
        "Study date": when_taken(vars(identity)),
        "Accession": identity.accession,
    }
    return ", ".join(f"{label} {part}" for label, part in parts.items() if part)
