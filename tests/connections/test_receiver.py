import logging
import re
import socket
import time
from contextlib import ExitStack, contextmanager
from io import BytesIO

import pytest
from pydicom import dcmread, uid
from pynetdicom import AE, build_context

from cxrcap.connections import receiver
from cxrcap.connections.receiver import Receiver
from cxrcap.errors import SettingsError
from cxrcap.imaging import limits
from cxrcap.service.export import render
from cxrcap.settings import Node, Settings
from cxrcap.store import audit
from cxrcap.store.erasure import erase
from cxrcap.store.inbox import rejections
from cxrcap.store.studies import open_study
from cxrcap.store.worklist import all_studies

from ..films import patient_film
from ..peers import eventually, free_port, needs, run
from ..store.helpers import add, contents_of, sign

CR = uid.ComputedRadiographyImageStorage
SENDERS = (Node("XRAY1", "localhost"), Node("XRAY2", "127.0.0.2"))


def receiver_at(port, store):
    settings = Settings(store.home, "reader", senders=SENDERS, pacs=Node("PACS", "127.0.0.1", 1))
    return Receiver(store, Node("CXRCAP", "127.0.0.1", port), settings, lambda: None)


@pytest.fixture
def port(store):
    with receiver_at(port := free_port(), store):
        yield port


@contextmanager
def connected(port, title="XRAY1", called="CXRCAP", address="127.0.0.1"):
    entity = AE(title)
    for kind in (CR, uid.BasicTextSRStorage):
        entity.add_requested_context(kind, uid.ExplicitVRLittleEndian)
    association = entity.associate("127.0.0.1", port, ae_title=called, bind_address=(address, 0))
    yield association
    association.release()


def push(port, content):
    with connected(port) as association:
        return association.send_c_store(dcmread(BytesIO(content)))


@needs("storescu")
def test_dcmtk_can_echo_and_store_and_a_film_sent_again_is_one_film(store, port, tmp_path):
    peer = ["-aet", "XRAY1", "-aec", "CXRCAP", "127.0.0.1", port]
    run("echoscu", *peer)
    (film := tmp_path / "film").write_bytes(patient_film(1, PatientName="Müller^Zoë"))
    run("dcmcjpeg", film, tmp_path / "jpeg")
    run("storescu", "-xs", *peer, tmp_path / "jpeg")
    run("storescu", "-xi", *peer, film)
    assert add(store, film.read_bytes()).outcome == "duplicate"
    (study,) = all_studies(store)
    (stored,) = open_study(store, study.uid).films
    assert study.name == "Müller, Zoë"
    assert dcmread(store.archive.path(stored.digest)).file_meta.TransferSyntaxUID.is_compressed


@pytest.mark.parametrize(
    ("caller", "is_let_in"),
    [
        ({}, True),
        ({"title": "XRAY2", "address": "127.0.0.2"}, True),
        ({"title": "STRANGER"}, False),
        ({"title": "XRAY2"}, False),
        ({"address": "127.0.0.3"}, False),
        ({"called": "OTHER"}, False),
    ],
    ids=str,
)
def test_only_a_named_sender_at_its_own_address_is_let_in(port, caller, is_let_in):
    with connected(port, **caller) as association:
        assert association.is_established == is_let_in


def test_success_comes_only_after_the_film_is_stored(store, port, monkeypatch, caplog):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    film = patient_film(1)
    with monkeypatch.context() as patch, caplog.at_level(logging.DEBUG):
        patch.setattr("os.fsync", full_disk)
        assert push(port, film).Status == 0xA700
    assert list(all_studies(store)) == []
    assert "No space left" in caplog.text

    with caplog.at_level(logging.DEBUG), connected(port) as association:
        assert association.send_c_store(dcmread(BytesIO(film))).Status == 0
        (study,) = all_studies(store)
    assert study.status == "queued"
    assert "Patient001" not in caplog.text
    assert "ID001" not in caplog.text


def test_an_unreadable_film_is_refused_with_its_reason_until_a_good_copy_comes(store, port):
    answer = push(port, patient_film(1, SOPInstanceUID="1.2.3", Rows=9000))
    assert answer.Status == 0xC000
    (rejection,) = rejections(store)
    assert (rejection.source, rejection.name) == ("XRAY1", "1.2.3.dcm")
    assert "cut short" in rejection.reason
    assert rejection.reason.startswith(answer.ErrorComment)
    assert push(port, patient_film(1, SOPInstanceUID="1.2.3")).Status == 0
    assert rejections(store) == []


def test_an_object_past_the_size_limit_is_cut_off(store, port, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    with connected(port) as association:
        for number in range(8):  # the limit is for each object, not for them all
            assert association.send_c_store(dcmread(BytesIO(patient_film(number)))).Status == 0
    assert "Status" not in push(port, patient_film(9, PixelData=bytes(2**22)))
    assert "larger than 1 MB" in eventually(lambda: rejections(store))[0].reason
    assert push(port, patient_film(9)).Status == 0


def test_a_report_that_comes_with_a_study_is_kept_but_is_no_film(store, port):
    sign(store, study := add(store, patient_film(1)).study, findings="Clear.", impression="Normal.")
    assert push(port, render(store, study, "sr")[0].content).Status == 0
    assert len(open_study(store, study).films) == 1
    assert [dcmread(path).Modality for path in (store.home / "others").iterdir()] == ["SR"]


def test_noise_on_the_port_does_not_stop_it_and_a_taken_port_is_named(store, port):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
    assert push(port, patient_film(1)).Status == 0
    with pytest.raises(SettingsError, match="cannot listen"), receiver_at(port, store):
        pass


def test_a_study_that_was_signed_and_is_then_received_joins_the_outbox_once(store, port):
    study = add(store, film := patient_film(1)).study
    sign(store, study, findings="Clear.", impression="Normal.")
    assert open_study(store, study).deliveries == []
    assert push(port, film).Status == push(port, film).Status == 0
    assert [one.state for one in open_study(store, study).deliveries] == ["waiting"]


def test_a_report_that_returns_after_an_erasure_is_not_kept(store, port):
    study = add(store, film := patient_film(1)).study
    sign(store, study, findings="Clear.", impression="Normal.")
    report = render(store, study, "sr")[0].content
    erase(store, [study], "admin")
    assert push(port, report).Status == 0
    assert not any(b"Patient001" in (x or b"") for x in contents_of(store.home).values())
    assert "not kept" in list(audit.events(store, study))[-1].detail
    # Someone who sends the film itself wants the study back.
    assert push(port, film).Status == push(port, report).Status == 0
    assert len(list(all_studies(store))) == len(store.archive.others()) == 1


@contextmanager
def stalled(port, count, is_associated):
    """Senders that stop in the middle of a message."""
    with ExitStack() as senders:
        for _ in range(count):
            if is_associated:
                connection = senders.enter_context(connected(port)).dul.socket.socket
            else:
                connection = senders.enter_context(socket.create_connection(("127.0.0.1", port)))
            kind = b"\x04" if is_associated else b"\x01"
            connection.sendall(kind + b"\0" + (1000).to_bytes(4, "big") + bytes(10))
        yield


@pytest.mark.parametrize("is_associated", [True, False], ids=["in a film", "in the request"])
def test_senders_that_stall_lose_their_places(store, monkeypatch, is_associated):
    def is_let_in():
        with connected(port) as association:
            return association.is_established

    monkeypatch.setattr(receiver, "SILENT_SECONDS", 2)
    monkeypatch.setattr(receiver, "AllStoragePresentationContexts", [build_context(CR)])  # speed
    with receiver_at(port := free_port(), store), stalled(port, 10, is_associated):
        eventually(is_let_in, seconds=15)
        assert push(port, patient_film(1)).Status == 0


def test_a_stalled_sender_does_not_hold_up_stopping(store):
    with ExitStack() as senders:
        with receiver_at(port := free_port(), store):
            senders.enter_context(stalled(port, 1, is_associated=True))
            time.sleep(0.2)
            start = time.monotonic()
        assert time.monotonic() - start < 10


@needs("storescu")
def test_dcmtk_hears_why_a_film_was_not_stored(store, port, tmp_path):
    (tmp_path / "bad").write_bytes(patient_film(1, Rows=9000))
    (tmp_path / "good").write_bytes(patient_film(2))
    peer = ["-aet", "XRAY1", "-aec", "CXRCAP", "127.0.0.1", port]
    said = run(
        "storescu", "-v", "--no-halt", *peer, tmp_path / "bad", tmp_path / "good", check=False
    )
    assert re.findall(r"Store Response \((.*)\)", said) == ["Error: CannotUnderstand", "Success"]
    assert [study.patient_id for study in all_studies(store)] == ["ID002"]
