"""Talking to the PACS: C-ECHO and C-STORE."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

from pydicom import dcmread, uid
from pynetdicom import AE, Association, evt
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from ..errors import PacsError, PacsRefusalError
from ..exchange.formats import Export
from ..settings import Node
from .sockets import time_out_stalls

VERIFICATION = uid.UID("1.2.840.10008.1.1")
SOP_CLASSES = {
    "sr": uid.BasicTextSRStorage,
    "dicom-pdf": uid.EncapsulatedPDFStorage,
    "overlay": uid.SecondaryCaptureImageStorage,
}
# Proposed as well, for the reports that need them. A PACS may decline these.
_RICHER_CLASSES = {uid.BasicTextSRStorage: (uid.EnhancedSRStorage,)}
CONNECT_SECONDS = 10
ANSWER_SECONDS = 30

# PS3.4 B.2.3 and PS3.7 C
_ALREADY_STORED = 0x0111
_BUSY = (0x0110, 0x0213, *range(0xA700, 0xA800))


@contextmanager
def associate(own_title: str, pacs: Node, sop_class: uid.UID) -> Iterator[Association]:
    entity = AE(own_title)
    entity.connection_timeout = CONNECT_SECONDS
    entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = ANSWER_SECONDS
    for one in (sop_class, *_RICHER_CLASSES.get(sop_class, ())):
        entity.add_requested_context(one, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
    try:
        association = entity.associate(
            pacs.host,
            pacs.port,
            ae_title=pacs.title,
            evt_handlers=[(evt.EVT_CONN_OPEN, time_out_stalls)],
        )
    except OSError as error:
        raise PacsError(f"The PACS's host name, {pacs.host}, cannot be found.") from error
    if association.is_rejected:
        raise PacsError(
            f"The PACS at {pacs} refuses the connection. "
            f"Check its AE title, and that it knows this one, {own_title}."
        )
    if any(one.abstract_syntax == sop_class for one in association.rejected_contexts):
        association.release()
        raise PacsRefusalError(f"The PACS at {pacs} does not take {sop_class.name}.")
    if not association.is_established:
        raise PacsError(f"The PACS at {pacs} cannot be reached.")
    try:
        yield association
    finally:
        association.release()


def takes(association: Association, sop_class: uid.UID) -> bool:
    return any(one.abstract_syntax == sop_class for one in association.accepted_contexts)


def echo(own_title: str, pacs: Node) -> None:
    with associate(own_title, pacs, VERIFICATION) as association:
        if association.send_c_echo().get("Status") != 0:
            raise PacsError(f"The PACS at {pacs} does not answer an echo.")


def store_in(association: Association, file: Export) -> None:
    """Returns only if the PACS says that it has the object."""
    status = None
    if association.is_established:
        status = association.send_c_store(dcmread(BytesIO(file.content))).get("Status")
    # The PACS's own comment is left out: it can name the patient, and this message is logged.
    if status is None:
        raise PacsError("The PACS broke off before it answered.", is_reachable=True)
    if status in _BUSY:
        raise PacsError(f"The PACS cannot store it now (status {status:04X}).", is_reachable=True)
    # With a warning (0001, 0107, 0116 or Bxxx), it was stored.
    if status != _ALREADY_STORED and code_to_category(status) not in (
        STATUS_SUCCESS,
        STATUS_WARNING,
    ):
        raise PacsRefusalError(f"The PACS refused it (status {status:04X}).")
