"""Reports and films that leave the store. Each format loads its libraries only when it is used."""

import json

from ..errors import CxrcapError
from ..exchange.formats import FORMATS, Export, bundled
from ..imaging.radiograph import Radiograph
from ..store import audit
from ..store.archive import Archive
from ..store.database import Store
from ..store.records import StudyRecord
from ..store.studies import as_of, open_study
from .context import Context


def export(context: Context, uid: str, form: str, revision: int | None = None) -> list[Export]:
    """One file, or one a finding for overlays. With `revision`, the report as it stood then."""
    files = render(context.store, uid, form, revision, context.settings.institution)
    audit.record(context.store, context.user.name, "export", uid, form)
    return files


def export_one_file(context: Context, uid: str, form: str, revision: int | None = None) -> Export:
    """Overlays come as a zip."""
    files = export(context, uid, form, revision)
    return bundled(uid, files) if form == "overlay" else files[0]


def film_for_training(context: Context, uid: str, digest: str) -> Radiograph:
    audit.record(context.store, context.user.name, "export", uid, "for training")
    return context.store.archive.read(digest)


def film_for_evaluation(context: Context, uid: str, digest: str) -> bytes:
    audit.record(context.store, context.user.name, "export", uid, "for evaluation")
    return context.store.archive.content(digest)


def render(
    store: Store,
    uid: str,
    form: str,
    revision: int | None = None,
    institution: str = "",
    is_text_only: bool = False,
) -> list[Export]:
    """As `export`, for the outbox, whose audit event is written once the PACS has the files.

    `is_text_only`: the PACS takes no SR but Basic Text.
    """
    if form not in FORMATS:
        raise CxrcapError(f"There is no format {form!r}. Choose one of: {', '.join(FORMATS)}.")
    study = open_study(store, uid)
    if revision is not None:
        study = as_of(study, revision)
    if form == "overlay" and study.is_signed:  # the maps belong to the signature, not an addendum
        study = as_of(study, study.revisions[0].number)

    addenda = len(study.revisions) - 1
    stem = f"{'report' if study.is_signed else 'draft'}-{uid[:8]}"
    stem += f"-addendum-{addenda}" if addenda > 0 else ""
    suffix, media_type = FORMATS[form]
    return [
        Export("-".join(filter(None, [stem, part])) + suffix, media_type, content)
        for part, content in _parts(study, store.archive, form, institution, is_text_only)
    ]


def _parts(
    study: StudyRecord, archive: Archive, form: str, institution: str, is_text_only: bool
) -> list[tuple[str, bytes]]:
    if form == "text":
        from ..exchange.text import as_text

        return [("", as_text(study).encode())]
    if form == "pdf":
        from ..exchange.pdf import as_pdf

        return [("", as_pdf(study))]
    if form == "fhir":
        from ..exchange.fhir import as_fhir

        return [("", json.dumps(as_fhir(study), ensure_ascii=False, indent=1).encode())]

    from ..exchange.dicom import encapsulated, instances, overlays, sr

    builder = instances.InstanceBuilder(study, archive.content, institution)
    if form == "sr":
        return [("", sr.as_sr(builder, is_text_only))]
    if form == "dicom-pdf":
        return [("", encapsulated.as_encapsulated_pdf(builder))]
    if not (study.draft and study.agreed_findings):
        raise CxrcapError(
            "There is no overlay: the report states no finding that the model drafted."
        )
    return list(overlays.as_overlays(builder, study.draft, archive.read(study.draft.film)))
