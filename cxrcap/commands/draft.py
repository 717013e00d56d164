"""cxrcap draft"""

import json
from argparse import Namespace
from pathlib import Path

from ..draft import NOTICE, Draft, peak_of
from ..engine import Engine
from ..errors import ChildFilmError, FilmError
from ..imaging.read import read_film
from ..settings import Settings
from ..support.progress import progress
from .console import files_in, say

_NO_DRAFT: dict[str, object] = {
    **dict.fromkeys(("findings", "impression", "abnormal", "ctr")),
    "ctr_magnified": False,
    **{name: [] for name in ("warnings", "unchecked", "not_assessed", "concepts")},
}


def run(options: Namespace, settings: Settings) -> int:
    files = files_in(options.paths)
    engine = Engine.load(settings.model, settings.device, options.cam)
    if options.figures:
        options.figures.mkdir(parents=True, exist_ok=True)

    missed, drafts = 0, engine.draft_all(files, options.children)
    for file, draft in zip(files, progress(drafts, "Drafting", len(files)), strict=True):
        record: dict[str, object] = {"file": file, "status": "drafted", "reason": None}
        if isinstance(draft, FilmError):
            missed += 1
            record |= {"status": draft.status, "reason": str(draft)} | _NO_DRAFT
            advice = " Add --children." if isinstance(draft, ChildFilmError) else ""
            lines = [f"No draft ({draft.status}): {draft}{advice}"]
        else:
            record |= draft.to_json(options.explain)
            lines = draft.as_lines()
            if options.explain:
                lines += _peak_lines(draft)
            if options.figures:
                from ..drafting.figure import save_figure

                record["figure"] = str(path := _unused(options.figures, Path(file).stem))
                save_figure(read_film(file), draft, path)
                lines.append(f"Figure: {path}")
        for line in (
            [json.dumps(record)] if options.json else [file, *(f"  {x}" for x in lines), ""]
        ):
            say(line)
    if not options.json:
        say(NOTICE)
    return 1 if missed else 0


def _peak_lines(draft: Draft) -> list[str]:
    return [
        "{}: {:.0%}, hottest at x={}, y={}".format(c.name, c.probability, *peak_of(c.heat_map))
        for c in draft.finding_concepts
        if c.call != "absent"
    ]


def _unused(folder: Path, stem: str) -> Path:
    """Films in different folders often share a name, and a figure must never replace a film."""
    path, copy = folder / f"{stem}.figure.png", 1
    while path.exists():
        copy += 1
        path = folder / f"{stem}.figure-{copy}.png"
    return path
