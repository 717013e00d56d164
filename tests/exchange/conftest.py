import pytest

from cxrcap.store import reports

from ..films import patient_film
from ..pinned import chest_draft, engine
from ..store.helpers import Replay, add, draft_all, sign

__all__ = ["chest_draft", "engine"]

AWKWARD = "<b>Size</b> < 5 & \\ {nb} **x**\x07\tdone.\nSecond line, 5 µm."


@pytest.fixture
def signed(store, chest_draft):
    """Signed as drafted, but for awkward text; then an addendum by another reader."""
    tags = {"PatientName": "Yamada^Tarou=山田^太郎", "PatientSex": "M", "AccessionNumber": "A77"}
    uid = add(store, patient_film(1, StudyID="S1", StudyTime="101500", **tags)).study
    draft_all(store, Replay(chest_draft))
    told = reports.Communication("Ward doctor", "2026-03-01T11:30+01:00", "Telephone")
    sign(store, uid, told, indication=AWKWARD)
    reports.add_addendum(store, uid, 1, "On review, a rib fracture.", "Second Reader")
    return uid
