"""A site's films with what is known of them: from a table of labels, of reports or of studies."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cxrcap.imaging.read import read_file
from cxrcap.language.findings import ABNORMAL, SCORED

from .films import OLDEST, age_group, age_in, nih_films_in, nih_labels, nih_names, sex_and_view
from .prepare.sections import findings_and_impression
from .report_labels import labels_of_reports
from .rows import DataError, opened
from .sheets import column_name, read_sheet
from .studies import EMPTY_MARKS, never_coded, read_studies

LABELS = (ABNORMAL, *SCORED)

_SOURCES = (*LABELS, "report", "findings", "impression", "labels")
_OTHER_COLUMNS = ("", "image", "patient", "split", "sex", "age", "view", "machine")
_OTHER_NAMES = {column_name(finding.label): name for name, finding in SCORED.items()} | {
    other: name
    for name, others in {
        "image": "file filename file_name path image_path image_file image_index",
        "report": "report_text",
        "labels": "finding_labels",
        "patient": "patient_id patientid",
        "sex": "gender patient_sex patient_gender",
        "age": "patient_age",
        "view": "view_position viewposition projection",
        "machine": "scanner",
        "edema": "oedema pulmonary_oedema",
        "nodule_or_mass": "nodule_mass",
        "opacity": "lung_opacity",
        "device": "devices support_devices",
    }.items()
    for other in others.split()
}
# With the words that spreadsheets in other languages save for TRUE and FALSE.
_YES = r"1([.,]0*)?|y|yes|t|true|present|positive|wahr|vrai|verdadero|vero|waar"
_NO = r"0([.,]0*)?|n|no|f|false|absent|negative|falsch|faux|falso|onwaar"


@dataclass(frozen=True, slots=True, repr=False)
class Case:
    where: str  # such as "line 12": it finds the film again, and identifies no one
    name: str  # shown only on request
    path: Path
    labels: dict[str, bool]  # one that is left out is unknown
    patient: str = ""
    groups: dict[str, str] = field(default_factory=dict)  # sex, age, view and machine
    split: str = ""
    report: str = ""  # Findings and Impression
    read: Callable[[Path], bytes] = read_file

    @property
    def has_any(self) -> bool:
        return any(self.labels.values())


@dataclass(frozen=True)
class Cases:
    cases: list[Case]
    source: str  # where the labels came from, to follow "The labels come from"
    notes: list[str] = field(default_factory=list)  # for whoever reads a result


def listed(places: Sequence[str], most: int = 5) -> str:
    more = f" and {len(places) - most} more" if len(places) > most else ""
    return ", ".join(places[:most]) + more


def _has_columns(table: Path, *names: str) -> bool:
    with opened(table) as stream:
        first = next((line for line in stream if re.search(r"\w", line)), "")
    return set(names) <= set(re.findall(r"\w+", first.lower()))


def is_table_of_studies(table: Path) -> bool:
    return _has_columns(table, "frontal", "mesh")


def is_chestxray14(table: Path) -> bool:
    return _has_columns(table, "image", "split", "pixels", "labels")


def label_in(cell: str, column: str, where: str) -> bool | None:
    word = cell.lower().removeprefix("'")
    if word in EMPTY_MARKS:
        return None
    if re.fullmatch(_YES, word) or word == column == ABNORMAL:
        return True
    if re.fullmatch(_NO, word) or (word, column) == ("normal", ABNORMAL):
        return False
    hint = " That column is for tubes, lines and implants. Name an X-ray unit under machine."
    raise DataError(
        f"{where}: {column} is {cell[:20]!r}. Give 1 or 0, or leave it empty if it is not known."
        + hint * (column == "device")
    )


def with_labels_of_reports(found: Cases, except_for: Iterable[str] = ()) -> Cases:
    """`except_for` are a table's own columns, in which an empty cell stays unknown."""
    read, own = labels_of_reports([case.report for case in found.cases]), set(except_for)
    written = [
        (case, labels) for case, labels in zip(found.cases, read, strict=True) if case.report
    ]
    unread = [case.where for case, labels in written if not labels]
    if len(unread) > len(written) / 2:  # the few that were understood would be no fair sample
        raise DataError(
            f"{len(unread)} of {len(written)} reports neither name a finding nor call the film "
            "normal. Only English is read. Give columns of 1 and 0 in place of the reports."
        )
    cases = [
        replace(case, labels={n: x for n, x in labels.items() if n not in own} | case.labels)
        for case, labels in zip(found.cases, read, strict=True)
    ]
    note = f"These reports neither name a finding nor call the film normal: {listed(unread)}."
    return Cases(cases, found.source, found.notes + [note] * bool(unread))


def _path_of(name: str, folder: Path) -> Path:
    """The table may have been made on Windows, or its films' names on a Mac."""
    slashed = name.replace("\\", "/")
    forms = (name, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD")))
    return next((folder / one for one in forms if os.path.isfile(folder / one)), folder / name)


def _case(row: dict[str, str], line: int, table: Path) -> Case:
    where = f"{table} line {line}"
    if not row["image"] or "\0" in row["image"]:
        raise DataError(f"{where}: image is empty, or is not a file's name.")
    given = {column: cell for column, cell in row.items() if cell.lower() not in EMPTY_MARKS}
    labels: dict[str, bool] = {}
    if "labels" in given:
        labels = {str(n): bool(x) for n, x in nih_labels(nih_names(row["labels"], where)).items()}
    for name in LABELS:
        if (label := label_in(row.get(name, ""), name, where)) is not None:
            labels[name] = label
    # A view is often followed by the posture, as in "AP supine".
    groups = sex_and_view({kind: re.split(r"\W", row.get(kind, ""))[0] for kind in ("sex", "view")})
    if "age" in given and (age := age_in({"age": row["age"].rstrip("+")}, "age", where)) < OLDEST:
        groups["age"] = age_group(age)
    if "machine" in given:
        groups["machine"] = row["machine"]
    sections = (given.get("findings", ""), given.get("impression", ""))
    if "report" in given:
        sections = findings_and_impression(row["report"])
    path, patient = _path_of(row["image"], table.parent), given.get("patient", "")
    split, report = given.get("split", "").lower(), "\n".join(sections).strip()
    return Case(f"line {line}", row["image"], path, labels, patient, groups, split, report)


def _once_each(cases: Iterable[Case], table: Path) -> tuple[list[Case], list[str]]:
    firsts, again = dict[str, Case](), []
    for case in cases:
        if (first := firsts.setdefault(os.path.normpath(case.path), case)) is case:
            continue
        if (first.labels, first.report) != (case.labels, case.report):
            raise DataError(
                f"{table} {case.where}: this image is also at {first.where}, with other labels. "
                "Keep one row for it."
            )
        again.append(case.where)
    note = f"These rows repeat an earlier one, which is counted once: {listed(again)}."
    return list(firsts.values()), [note] * bool(again)


def _sheet_cases(table: Path) -> Cases:
    cases, columns = [], list[str]()
    for line, row in read_sheet(table, "image", _SOURCES, _OTHER_NAMES):
        cases.append(_case(row, line, table))
        columns = columns or list(row)
    cases, notes = _once_each(cases, table)
    if unused := [name for name in columns if name not in _SOURCES + _OTHER_COLUMNS]:
        notes.append(f"These columns were not used: {', '.join(unused)}.")
    if not any(case.report for case in cases):
        return Cases(cases, "the columns of a table", notes)
    source = "the columns of a table, and " * any(case.labels for case in cases)
    source += "free-text reports, as a program read them"
    return with_labels_of_reports(Cases(cases, source, notes), except_for=columns)


def _coded_cases(table: Path) -> Cases:
    unknown = never_coded(studies := read_studies(table))
    names = [name for name in LABELS if name not in unknown]
    cases = [
        Case(
            f"study {number}",
            study.name,
            study.frontal,
            {} if study.concepts is None else {name: name in study.concepts for name in names},
            study.patient,
            split=study.split,
        )
        for number, study in enumerate(studies, 1)
        if study.frontal
    ]
    return Cases(cases, "the codes in a table of studies")


def _chestxray14_cases(table: Path, split: str) -> Cases:
    cases = [
        Case(
            f"{split} film {number}",
            film.path.name,
            film.path,
            {name: bool(film.labels[name]) for name in LABELS if name in film.labels},
            groups=film.groups,
            split=split,
        )
        for number, film in enumerate(nih_films_in(table, split), 1)
        if not film.low_resolution
    ]
    return Cases(cases, "ChestX-ray14's labels, which a program read from reports")


def labelled(found: Cases, origin: object, limit: int | None) -> Cases:
    """Those with a label."""
    if not (cases := [case for case in found.cases if case.labels]):
        raise DataError(f"{origin} has no film with a label.")
    bare = [case.where for case in found.cases if not case.labels]
    note = f"These films have no label, and are left out: {listed(bare)}."
    return Cases(cases[:limit], found.source, found.notes + [note] * bool(bare))


def read_cases(table: Path, split: str | None = None, limit: int | None = None) -> Cases:
    """The rows of one `split`. By default that is val for a research set, and all for a site."""
    if is_table_of_studies(table):
        found, split = _coded_cases(table), split or "val"
    elif is_chestxray14(table):
        found = _chestxray14_cases(table, split := split or "val")
    else:
        found = _sheet_cases(table)
    if split and not (cases := [case for case in found.cases if case.split == split]):
        raise DataError(f"{table} has no film whose split is {split}.")
    found = labelled(replace(found, cases=cases) if split else found, table, limit)
    lost = [case.where for case in found.cases if not os.path.isfile(case.path)]
    if len(lost) > len(found.cases) / 2:
        raise DataError(
            f"{table}: there is no file for {listed(lost)}. Give each image as a path from the "
            "table's folder, with its ending."
        )
    return found
