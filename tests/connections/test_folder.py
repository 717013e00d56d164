import shutil

import pytest

from cxrcap import CxrcapError
from cxrcap.connections import folder as watching
from cxrcap.connections.manager import Connections
from cxrcap.errors import SettingsError
from cxrcap.settings import Settings
from cxrcap.store.erasure import erase
from cxrcap.store.inbox import rejections
from cxrcap.store.worklist import all_studies

from ..films import chest, image_bytes, patient_film, zipped
from ..peers import eventually
from ..service.test_discs import write_disc
from ..store.helpers import add, contents_of


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "à lire" / "today").mkdir(parents=True)
    return tmp_path / "à lire"


def watcher_of(store, folder):
    return watching.Watcher(store, folder, Settings(store.home, "reader"), lambda: None)


@pytest.fixture
def watcher(store, folder):
    return watcher_of(store, folder)


def after(rounds, watcher, store):
    for _ in range(rounds):
        watcher.work()
    return sorted(study.patient_id for study in all_studies(store))


def test_files_are_imported_once_and_left_alone(store, folder, watcher, monkeypatch):
    files = {
        "today/a": patient_film(1),
        "b.zip": zipped(b=patient_film(2)),
        "c.part": patient_film(3),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    assert after(1, watcher, store) == []
    assert after(1, watcher, store) == ["ID001", "ID002"]
    assert all((folder / name).read_bytes() == content for name, content in files.items())

    monkeypatch.setattr(watching, "import_stream", None)  # after a restart, nothing is read again
    assert after(2, watcher_of(store, folder), store) == ["ID001", "ID002"]


def test_a_copy_that_stalls_is_imported_when_it_ends(store, folder, watcher):
    film = patient_film(1)
    for size in (1000, 2000):
        (folder / "slow").write_bytes(film[:size])
        assert (after(1, watcher, store), rejections(store)) == ([], [])
    after(2, watcher, store)
    assert [(one.name, "cut short" in one.reason) for one in rejections(store)] == [("slow", True)]
    (folder / "slow").write_bytes(film)
    assert (after(2, watcher, store), rejections(store)) == (["ID001"], [])


def test_a_file_that_ends_in_zeros_may_be_half_filled_so_waits_longer(
    store, folder, watcher, monkeypatch
):
    padding = bytes(14 * 320 * 2)  # whole rows, or it would be refused as incomplete
    (folder / "a").write_bytes(patient_film(1)[: -len(padding)] + padding)
    assert after(3, watcher, store) == []
    monkeypatch.setattr(watching, "LONGEST_WAIT_SECONDS", 0)
    assert after(1, watcher, store) == ["ID001"]


@pytest.mark.parametrize("broken", ["pathlib.Path.open", "os.fsync"], ids=["locked", "disk full"])
def test_a_passing_fault_loses_no_film(store, folder, watcher, monkeypatch, broken):
    def fail(*_):
        raise OSError(5, "Input/output error")

    (folder / "a").write_bytes(patient_film(1))
    with monkeypatch.context() as patch:
        patch.setattr(broken, fail)
        try:
            after(3, watcher, store)
            (told,) = (one.reason for one in rejections(store))
        except CxrcapError as error:
            told = str(error)
    assert "Input/output error" in told
    assert (after(1, watcher, store), rejections(store)) == (["ID001"], [])


def test_a_folder_that_goes_away_is_reported_and_watched_again(store, folder, monkeypatch):
    monkeypatch.setattr(watching.Watcher, "pause_seconds", 0.05)
    with Connections(store, Settings(store.home, "reader", watch=folder)) as connections:
        away = folder.rename(folder.with_name("away"))
        assert "is gone" in eventually(lambda: connections.summary().problems)[0]
        (away / "a").write_bytes(patient_film(1))
        away.rename(folder)
        eventually(lambda: list(all_studies(store)))
        assert connections.summary().problems == []


def test_a_folder_that_cannot_be_watched(store, tmp_path):
    for folder in (tmp_path / "typo", tmp_path, store.home / "films"):
        with pytest.raises(SettingsError, match="CXRCAP_WATCH"):
            watcher_of(store, folder)


@pytest.mark.parametrize(
    "change",
    [
        lambda file: file.chmod(0o640),
        lambda file: file.touch(),
        lambda file: file.parent.rename(file.parent.with_name("yesterday")),
        lambda file: file.write_bytes(zipped(a=file.read_bytes())),
        lambda file: file.write_bytes(b"another preamble" + file.read_bytes()[16:]),
    ],
    ids=["chmod", "touch", "moved", "zipped", "another form"],
)
def test_an_erased_study_comes_back_only_by_hand(store, folder, watcher, change):
    (file := folder / "today" / "Patient001.dcm").write_bytes(content := patient_film(1))
    after(2, watcher, store)
    (study,) = (one.uid for one in all_studies(store))
    erase(store, [study], "admin")
    change(file)
    assert after(2, watcher, store) == after(2, watcher_of(store, folder), store) == []
    assert [(x.name, "erased" in x.reason) for x in rejections(store)] == [
        (f"A film of study {study[:8]}", True)
    ]
    assert not any(b"Patient001" in (x or b"") for x in contents_of(store.home).values())
    assert list((store.home / "cache").iterdir()) == []
    assert add(store, content).outcome == "stored"


def names(store):
    return sorted(study.name for study in all_studies(store))


def jpeg(white=255):
    return image_bytes((chest() * white).astype("u1"), "JPEG")


DISCS_PATIENTS = ["Test, Patient901", "Test, Patient902"]


@pytest.mark.parametrize("place", ["cd", ""], ids=["in its own folder", "at the top"])
def test_a_disc_hides_no_other_film_and_its_viewer_is_no_failure(store, folder, watcher, place):
    disc = write_disc(folder / place)
    (disc / "PREVIEW.PNG").rename(disc / "VIEWER" / "PREVIEW.PNG")
    (disc / "AUTORUN.INF").write_text("[autorun]")
    others = {
        "a.jpg": jpeg(),
        "today/b": jpeg(250),
        "c.zip": zipped(c=patient_film(3)),
        "cut.jpg": jpeg()[:9],
        "cd.zip": zipped(**{str(x.relative_to(disc)): x.read_bytes() for x in files_in(disc)}),
    }
    for name, content in others.items():
        (folder / name).write_bytes(content)
    after(2, watcher, store)
    assert names(store) == ["Test, Patient003", *DISCS_PATIENTS, "a.jpg", "b"]
    assert [one.name for one in rejections(store)] == ["cut.jpg"]


def files_in(folder):
    return [path for path in sorted(folder.rglob("*")) if path.is_file()]


@pytest.mark.parametrize("rounds", [1, 2], ids=["steadily", "with stalls"])
def test_a_viewer_that_is_copied_before_its_index(store, folder, watcher, tmp_path, rounds):
    disc = write_disc(tmp_path / "cd")
    if rounds > 1:  # after a stall, nothing tells a picture from a film
        (disc / "PREVIEW.PNG").unlink()
    for file in reversed(files_in(disc)):
        (copy := folder / file.relative_to(tmp_path)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
        after(rounds, watcher, store)
    after(2, watcher, store)
    assert (names(store), rejections(store)) == (DISCS_PATIENTS, [])
