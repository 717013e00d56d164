"""The shipped model, with its levels set so that it makes the same calls on every film.

It states a nodule or mass, with no details. It suggests an opacity, leaves a pneumothorax and
scarring open, and rules out the rest. So a test of what is done with a draft holds whatever the
weights are, provided that it does not depend on the wording.
"""

import atexit
import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

import pytest

from cxrcap import Engine
from cxrcap.imaging.read import decode_film
from cxrcap.language.findings import SCORED
from cxrcap.models.checkpoint import shipped_model
from cxrcap.settings import Settings

from .films import patient_film

ALWAYS, NEVER = 0.0, 9.0


@cache
def pinned_model():
    source = Path(Settings.from_environment().model or shipped_model()).resolve()
    folder = Path(tempfile.mkdtemp(prefix="pinned-"))
    atexit.register(shutil.rmtree, folder)
    for file in source.iterdir():
        if file.name != "settings.json":
            (folder / file.name).symlink_to(file)
    settings, never = (
        json.loads((source / "settings.json").read_bytes()),
        dict.fromkeys(SCORED, NEVER),
    )
    levels = {
        "present_from": never | {"nodule_or_mass": ALWAYS},
        "suggested_from": never | {"opacity": ALWAYS},
        "ruled_out_below": never | {"pneumothorax": ALWAYS, "scarring": ALWAYS},
        "detail_from": dict.fromkeys(settings["detail_from"], NEVER),
        "one_side_from": None,
    }
    (folder / "settings.json").write_text(json.dumps(settings | levels))
    return folder


# Each folder of tests that imports a fixture gets a copy of it, so the work is cached apart.
_load = cache(Engine.load)
_usual_draft = cache(lambda engine: engine.draft(decode_film(patient_film(0))))


@pytest.fixture(scope="session")
def engine():
    return _load(pinned_model())


@pytest.fixture(scope="session")
def chest_draft(engine):
    return _usual_draft(engine)
