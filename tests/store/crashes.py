"""Kills a writer again and again. It is a program, since pytest's threads make forking unsafe.

usage: python -m tests.store.crashes HOME DATABASE DRAFT_PICKLE KILLS
"""

import json
import os
import pickle
import random
import signal
import sys
import time
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

from cxrcap.store import audit, reports
from cxrcap.store.database import Store
from cxrcap.store.erasure import erase, finish_erasures
from cxrcap.store.integrity import faults_of
from cxrcap.store.worklist import all_studies

from ..films import dicom_bytes
from .helpers import Replay, add, draft_all, edit_of, sign


def film(number):
    pixels = np.random.default_rng(number).integers(0, 4096, (128, 128), np.uint16)
    uids = {f"{part}InstanceUID": f"1.2.{number}" for part in ("Study", "Series", "SOP")}
    return dicom_bytes(pixels, PatientID=str(number), **uids)


def work(store, engine, first, tell):
    """Says what it is about to do, and again once the store has acknowledged that."""

    def step(name, number, action, text=""):
        tell(["begun", name, number, text])
        result = action()
        tell(["done", name, number, text])
        return result

    for number in count(first):
        one_study(store, engine, number, step)


def one_study(store, engine, number, step):
    content = film(number)
    uid = step("import", number, lambda: add(store, content)).study
    step("draft", number, lambda: draft_all(store, engine))
    for text in ("First.", "Second."):
        edit = edit_of(store, uid, findings=text)
        step("save", number, lambda edit=edit: reports.save(store, uid, edit, "reader"), text)
    step("sign", number, lambda: sign(store, uid, findings="Third.", impression="Clear."), "Third.")
    if number % 3 == 0:
        step("erase", number, lambda: erase(store, [uid], "admin"))


def killed_once(opened, engine, first, rng, seconds):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            tell = lambda news: os.write(writing, f"{json.dumps(news)}\n".encode())  # noqa: E731
            work(opened(), engine, first, tell)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(1)
    os.close(writing)
    with open(reading) as pipe:
        lines = [pipe.readline()]
        time.sleep(rng.uniform(0, seconds))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL, "The writer failed by itself."
        return [json.loads(line) for line in [*lines, *pipe]]


def verify(store, engine, news):
    assert list(faults_of(store)) == []
    finish_erasures(store)
    draft_all(store, engine)
    studies = {int(study.patient_id): study for study in all_studies(store)}
    done = {(name, number) for state, name, number, _ in news if state == "done"}
    erasing = {number for _, name, number, _ in news if name == "erase"}
    for number in {number for _, _, number, _ in news}:
        if number in erasing and number not in studies:
            continue
        assert ("erase", number) not in done
        assert number in studies or ("import", number) not in done
    for number in {x[2] for x in news} & studies.keys():
        history = reports.history(store, uid := studies[number].uid)
        texts = [revision.sections["findings"] for revision in history.revisions]
        acknowledged = [x[3] for x in news if x[0] == "done" and x[2] == number and x[3]]
        assert history.draft and texts[: len(acknowledged)] == acknowledged
        assert (studies[number].status == "signed") == ("Third." in texts)
        assert len(list(audit.events(store, uid))) == 1 + len(texts)
    return studies


def main(home, database, draft, kills):
    rng, engine = random.Random(0), Replay(pickle.loads(Path(draft).read_bytes()))
    opened = lambda: Store(Path(home), database)  # noqa: E731
    with closing(opened()) as store:
        for number in (1, 2):
            start = time.monotonic()
            one_study(store, engine, number, lambda name, number, action, text="": action())
    # A new process is slower than this warm one.
    seconds, news, interrupted = 3 * (time.monotonic() - start), [], Counter()
    for kill in range(int(kills)):
        news += (
            latest := killed_once(opened, engine, 1 + (news[-1][2] if news else 2), rng, seconds)
        )
        interrupted[latest[-1][1] if latest[-1][0] == "begun" else "between"] += 1
        if kill % 50 == 49:
            with closing(opened()) as store:
                verify(store, engine, news)

    with closing(opened()) as store:
        studies = verify(store, engine, news)
        erased = {number for _, name, number, _ in news if name == "erase"} - studies.keys()
        for number in {x[2] for x in news} - erased:
            assert add(store, film(number)).outcome == (
                "duplicate" if number in studies else "stored"
            )
        numbers = [int(study.patient_id) for study in all_studies(store)]
        assert len(numbers) == len(set(numbers)) == len(list(store.archive.digests()))
    print(json.dumps(interrupted))


if __name__ == "__main__":
    main(*sys.argv[1:])
