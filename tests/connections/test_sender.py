import json
from dataclasses import replace

import pytest
from pydicom import dcmread, uid
from pynetdicom import AE, evt

from cxrcap import CxrcapError
from cxrcap.__main__ import main
from cxrcap.connections.pacs import VERIFICATION
from cxrcap.connections.sender import Sender
from cxrcap.service.importing import import_files
from cxrcap.settings import Node, Settings
from cxrcap.store import audit, outbox, reports
from cxrcap.store.database import Store
from cxrcap.store.intake import Source, import_film
from cxrcap.store.records import UnsentCounts
from cxrcap.store.schema import now
from cxrcap.store.studies import open_study
from ui.routes.examples import example_films

from ..films import anatomy, chest_png, patient_film
from ..peers import eventually, free_port, needs, storescp
from ..store.helpers import SOURCE, Replay, add, draft_all, sign


class Pacs:
    """Takes SRs only, and gives the scripted answers before it starts to say yes."""

    def __init__(self):
        self.node, self.answers, self.offered = Node("PACS", "127.0.0.1", free_port()), [], []
        self.entity = AE("PACS")
        self.entity.require_called_aet = True
        self.entity.add_supported_context(VERIFICATION)
        self.entity.add_supported_context(uid.BasicTextSRStorage, uid.ImplicitVRLittleEndian)

    def start(self):
        self.entity.start_server(self.node[1:], False, evt_handlers=[(evt.EVT_C_STORE, self._take)])

    def _take(self, event):
        self.offered.append(event.dataset)
        if (answer := self.answers.pop(0) if self.answers else 0) == "abort":
            event.assoc.abort()
        elif answer == "stall":  # in the middle of its answer
            event.assoc.dul.socket.socket.sendall(b"\x04\0" + (1000).to_bytes(4, "big"))
            eventually(
                lambda: event.assoc.dul.socket.socket is None or not event.assoc.dul.is_alive()
            )
        return answer


@pytest.fixture
def pacs():
    yield (pacs := Pacs())
    pacs.entity.shutdown()


@pytest.fixture
def settings(store, pacs):
    return Settings(store.home, "reader", pacs=pacs.node, auto_send="all")


def signed(store, settings, film=None, received=False):
    study = import_film(store, "film", film or patient_film(1), Source("reader", received)).study
    sign(store, study, settings=settings, findings="Clear.", impression="Normal.")
    return study


def send_later(store, settings, monkeypatch):
    """One round, when the longest pause is over."""
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "now", lambda later=0: now(later + 10**6 * send_later.rounds))
        send_later.rounds += 1
        Sender(store, settings.pacs, settings).work()


send_later.rounds = 1


def states(store, study):
    return [one.state for one in open_study(store, study).deliveries]


def test_a_report_outlasts_an_outage_and_a_restart_with_one_uid(store, settings, pacs, monkeypatch):
    study = signed(store, settings)
    reports.add_addendum(store, study, 1, "More.", "reader")
    send_later(store, settings, monkeypatch)
    assert ["cannot be reached" in one.problem for one in outbox.unsent(store)] == [True] * 2
    assert outbox.take_due(store) == []

    store.close()
    store, pacs.answers = Store(store.home), ["abort", 0xA700, 0xB000]
    pacs.start()
    for _ in range(3):
        assert states(store, study) == ["waiting"] * 2
        send_later(store, settings, monkeypatch)
    assert states(store, study) == ["sent"] * 2
    *tries, addendum = pacs.offered
    assert tries == [tries[0]] * 3
    assert tries[0].SOPInstanceUID in str(addendum.PredecessorDocumentsSequence[0])
    send_later(store, settings, monkeypatch)
    assert len(pacs.offered) == 4


def test_a_refusal_is_shown_and_holds_up_nothing_else(store, settings, pacs, monkeypatch):
    settings = replace(settings, pacs_gets=("dicom-pdf", "sr", "overlay"))
    first, second = (signed(store, settings, patient_film(number)) for number in (1, 2))
    pacs.answers = [0xC000]
    pacs.start()
    send_later(store, settings, monkeypatch)
    assert (states(store, first), states(store, second)) == (["failed"] * 2, ["sent", "failed"])
    refused, wrong_class, _ = (one.problem for one in outbox.unsent(store))
    assert "status C000" in refused
    assert "does not take Encapsulated PDF" in wrong_class
    assert outbox.count_unsent(store) == UnsentCounts(waiting=0, delayed=0, failed=3)
    outbox.retry_unsent(store)
    send_later(store, settings, monkeypatch)
    assert states(store, first) == ["sent", "failed"]


@pytest.mark.parametrize(
    ("changes", "received", "queued"),
    [
        ({"pacs": None}, True, False),
        ({"auto_send": "none"}, True, False),
        ({"auto_send": "received"}, False, False),
        ({"auto_send": "received"}, True, True),
        ({"auto_send": "all"}, False, True),
    ],
)
def test_only_what_the_operator_asked_for_is_queued(store, settings, changes, received, queued):
    study = signed(store, replace(settings, **changes), received=received)
    assert states(store, study) == ["waiting"] * queued


def test_nothing_unsigned_or_without_a_study_is_queued(store, settings):
    with pytest.raises(CxrcapError, match="no DICOM study"):
        outbox.queue_study(store, signed(store, settings, chest_png()), settings, "reader")
    with pytest.raises(CxrcapError, match="Only a signed report"):
        outbox.queue_study(store, add(store, patient_film(1)).study, settings, "reader")
    assert outbox.unsent(store) == []


def test_from_the_command_line(store, pacs, monkeypatch, capsys, tmp_path):
    def command(*arguments):
        return main(list(arguments)), "".join(capsys.readouterr())

    study = signed(store, None)
    monkeypatch.setenv("CXRCAP_HOME", str(store.home))
    assert command("send", study[:8]) == (
        2,
        "cxrcap: No PACS is set. Set CXRCAP_PACS to TITLE@HOST:PORT.\n",
    )
    monkeypatch.setenv("CXRCAP_PACS", str(pacs.node))
    assert command("echo")[0] == command("send", study[:8])[0] == 1
    code, output = command("status", "--json")
    assert (code, json.loads(output)["unsent"][0]["study"]) == (1, study)
    assert "cannot be reached" in command("status")[1]

    pacs.start()
    assert command("echo")[0] == command("send")[0] == command("status")[0] == 0
    assert (
        command("export", study[:8], "--as", "sr", "--as", "text", "--out", str(tmp_path / "x"))[0]
        == 0
    )
    (sr,) = (tmp_path / "x").glob("*.sr.dcm")
    assert pacs.offered[0].SOPInstanceUID.encode() in sr.read_bytes()
    assert [path.stat().st_mode & 0o77 for path in (tmp_path / "x").iterdir()] == [0, 0]
    assert command("export", "zz") == (1, "cxrcap: No study has an id that starts with 'zz'.\n")

    monkeypatch.setenv("CXRCAP_PACS", str(pacs.node._replace(title="TYPO")))
    assert "Check its AE title" in command("echo")[1]


def test_with_only_a_pacs_set_no_upload_or_example_goes_by_itself(store, pacs, monkeypatch):
    monkeypatch.setenv("CXRCAP_PACS", str(pacs.node))
    settings = Settings.from_environment()
    (example,) = import_files(store, example_films(None), SOURCE)
    sign(store, example.study, settings=settings, findings="Clear.", impression="Normal.")
    assert states(store, example.study) == states(store, signed(store, settings)) == []
    assert states(store, signed(store, settings, patient_film(2), received=True)) == ["waiting"]


def test_sending_again_in_an_outage_remembers_the_copy(store, settings, pacs, monkeypatch, capsys):
    study = signed(store, settings)
    pacs.start()
    send_later(store, settings, monkeypatch)
    (sent,) = open_study(store, study).deliveries
    pacs.entity.shutdown()
    assert main(["send", study, "--home", str(store.home), "--pacs", str(pacs.node)]) == 1
    assert "Not sent again" in capsys.readouterr().out
    (again,) = open_study(store, study).deliveries
    assert (again.state, again.stored_at) == ("waiting", sent.tried_at)
    assert main(["erase", study, "--yes", "--home", str(store.home)]) == 0
    assert "cancels" not in capsys.readouterr().out


def test_erasing_says_that_it_cancels_an_undelivered_report(store, settings, capsys):
    command = ["erase", study := signed(store, settings), "--home", str(store.home)]
    for flags, code in (([], 1), (["--yes"], 0)):
        assert main([*command, *flags]) == code
        assert "has not reached the PACS. Erasing cancels it." in capsys.readouterr().out
    assert "cancelled" in list(audit.events(store, study))[-1].detail


def test_a_warning_means_stored(store, settings, pacs, monkeypatch):
    pacs.answers = [0x0001, 0x0107, 0x0116, 0xB007, 0x0122]
    studies = [signed(store, settings, patient_film(number)) for number in range(5)]
    pacs.start()
    send_later(store, settings, monkeypatch)
    assert [states(store, study) for study in studies] == [["sent"]] * 4 + [["failed"]]


@pytest.mark.timeout(30)
def test_a_pacs_that_stalls_is_tried_again(store, settings, pacs, monkeypatch):
    study, pacs.answers = signed(store, settings), ["stall"]
    pacs.start()
    for state, seconds in (("waiting", 1), ("sent", 60)):
        monkeypatch.setattr("cxrcap.connections.pacs.ANSWER_SECONDS", seconds)
        send_later(store, settings, monkeypatch)
        assert states(store, study) == [state]


@needs("storescp", "cc")
def test_dcmtk_stores_a_report_after_it_has_refused_and_broken_off(
    store, settings, monkeypatch, tmp_path
):
    settings = replace(settings, pacs_gets=("sr", "dicom-pdf"))
    study = signed(store, settings)
    (held := tmp_path / "held").mkdir()
    for flag, problem in (("--refuse", "refuses"), ("--abort-after", "broke off"), ("+xi", "")):
        with storescp(tmp_path, flag, "-od", held, settings.pacs.port):
            send_later(store, settings, monkeypatch)
        deliveries = open_study(store, study).deliveries
        assert [problem in one.problem for one in deliveries] == [True] * 2
    assert states(store, study) == ["sent"] * 2
    reports = [dcmread(path) for path in held.iterdir()]
    assert {(x.Modality, x.PatientID) for x in reports} == {("SR", "ID001"), ("DOC", "ID001")}


@pytest.mark.parametrize("richest", [uid.BasicTextSRStorage, uid.EnhancedSRStorage])
def test_a_ratio_goes_in_the_richest_sr_that_the_pacs_takes(
    store, settings, pacs, chest_draft, richest
):
    study = add(store, patient_film(1)).study
    draft_all(store, Replay(chest_draft, anatomy=anatomy()))
    sign(store, study, settings=settings)
    pacs.entity.add_supported_context(richest)
    pacs.start()
    Sender(store, settings.pacs, settings).work()
    (report,) = pacs.offered
    assert (report.SOPClassUID, states(store, study)) == (richest, ["sent"])
    assert "0.45" in report.to_json()
