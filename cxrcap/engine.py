"""One draft: read, find the chest, gate, encode, call, write, explain."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain, compress, islice
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .draft import CamMethod, Concept, Draft, FilmWarning, HeatMap, Reading, Word
from .drafting.aids import WritingAids
from .drafting.calls import Calls, call_of_detail, make_calls
from .drafting.continuation import Continuer
from .drafting.heat_maps import heat_maps
from .drafting.screening import GateOutput, PreparedFilm, Screener
from .drafting.writer import DecodingCache, Sentence, Writer
from .errors import CxrcapError, FilmError, ModelError
from .imaging.chest import Segment
from .imaging.radiograph import Pixels, Radiograph
from .imaging.read import read_film
from .language.checks import DraftCalls
from .language.concepts import ConceptKey, Detail
from .language.findings import ABNORMAL, DETAILS, SCORED, detail_kinds
from .language.labeller import Mention
from .language.text import display_words
from .language.vocabulary import Vocabulary
from .models.checkpoint import Model, load_anatomy, load_encoder, load_model, shipped_model
from .models.device import choose_device
from .models.ensemble import EnsembleOutput, geometry_of
from .models.gate import KINDS, NOTICES
from .models.gpt_runtime import GptRuntime
from .models.runtime import Encode, encode_views, one_thread
from .models.sat import AttentionInputs
from .models.site import rescaled
from .support.parallel import Item, Result, in_parallel

Film = str | os.PathLike[str] | Radiograph

_CUDA_BATCH = 16


class _Analysis(NamedTuple):
    """What follows from a reading whatever the calls, kept for rewrites while the reading lives."""

    probabilities: dict[ConceptKey, float]
    maps: dict[str, HeatMap]
    embedding: NDArray[np.float32]
    cache: DecodingCache
    proposals: list[Sentence]


class EarlierDraft(NamedTuple):
    """What another model made of a film."""

    calls: Calls
    sentences: list[Sentence]


class Engine:
    """Load once and share between threads."""

    def __init__(
        self,
        model: Model,
        encode: Encode,
        device: torch.device,
        cam: CamMethod = CamMethod.GRAD_CAM,
        segment: Segment | None = None,
    ) -> None:
        self.model, self.encode, self.device, self.cam = model, encode, device, cam
        # The rest runs on the CPU: a token at a time, a GPU would only make it wait.
        gpt, settings = GptRuntime(model.gpt), model.settings
        continuer = Continuer(gpt, model.phrases, {*settings.tokens, *settings.words})
        self._writer = Writer(model.sat, Vocabulary(settings.tokens), continuer)
        self._aids = WritingAids(model, gpt)
        self._analyses = WeakKeyDictionary[Reading, _Analysis]()
        self._device_lock = threading.Lock() if device.type == "mps" else nullcontext()
        self.screener = Screener(segment, settings.encoder_config.crop, self._screen)

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        device: str | None = None,
        cam: str = CamMethod.GRAD_CAM,
    ) -> "Engine":
        """`cam` is the method for the findings' heat maps: a `CamMethod`, or its value.

        With no `device`, it is the one that CXRCAP_DEVICE names, or else the best one here.
        """
        if cam not in list(CamMethod):
            raise CxrcapError(f"There is no method {cam!r}. Choose one of: {', '.join(CamMethod)}.")
        chosen = choose_device(device)
        folder = Path(model or shipped_model())
        loaded = load_model(folder)
        encode = load_encoder(folder, loaded.settings, chosen)
        segment = load_anatomy(folder) if loaded.settings.anatomy else None
        return cls(loaded, encode, chosen, CamMethod(cam), segment)

    @property
    def version(self) -> str:
        return self.model.version

    def draft(self, film: Film, children: bool = False) -> Draft:
        """Raises `UnreadableFilmError` or `RefusedFilmError` with the reason.

        A child's film is refused unless `children` is set.
        """
        return self.write(self.read(film, children))

    def draft_all(
        self, films: Iterable[Film], children: bool = False
    ) -> Iterator[Draft | FilmError]:
        """For each film in order, its draft or why it has none. Faster than one by one."""
        prepared = in_parallel(partial(_or_error, self._prepare), films)
        size = _CUDA_BATCH if self.device.type == "cuda" else 1
        batches = iter(lambda: list(islice(prepared, size)), [])
        return chain.from_iterable(in_parallel(partial(self._draft_batch, children), batches))

    def read(self, film: Film, children: bool = False) -> Reading:
        """Finds the chest, then runs the encoder and the gate."""
        prepared = self._prepare(film)
        return self.screener.read_upright(prepared, self._screen([prepared.square])[0], children)

    def write(
        self, reading: Reading, changes: Iterable[Mention] = (), earlier: EarlierDraft | None = None
    ) -> Draft:
        """Calls, text and maps, with a reader's `changes` in place of the model's calls.

        With `earlier`, its calls stand in for this model's, as do those of its sentences that hold.
        """
        changes = list(map(_checked, changes))
        with self._device_lock, one_thread(), torch.inference_mode():
            found = self._analyses.get(reading) or self._analyse(reading)
            sided = FilmWarning.MIRRORED not in reading.warnings
            calls = make_calls(found.probabilities, self.model.settings, sided)
            cache, proposals = found.cache, found.proposals
            if earlier:
                calls = replace(earlier.calls, mentions=calls.mentions | earlier.calls.mentions)
                cache, proposals = DecodingCache(cache.inputs), earlier.sentences
            calls = calls.overruled_by(changes)

            stated = list(calls.written.values())
            sentences = self._writer.write(cache, stated, calls.kinds, calls.ruled_out, proposals)
            return Draft(
                words=list(self._words(cache, sentences, reading)),
                concepts=list(_concepts(found, calls.mentions)),
                abnormal=round(found.probabilities[ABNORMAL], 4),
                unchecked=calls.unchecked,
                model_version=self.version,
                reading=reading,
                embedding=found.embedding.copy(),
            )

    def impression(self, findings: str) -> str:
        """The Impression for a reader's Findings."""
        with one_thread():
            return self._aids.concluder.impression(findings)

    def complete(self, text: str, draft: Draft | DraftCalls | None = None) -> str:
        """What is likely to follow `text`, character for character. It may be empty.

        `text` is the Findings so far, or the Findings, "Impression:" and the Impression so far.
        With `draft`, the offer follows its calls and denies only what they rule out.
        """
        calls = _calls_of(draft) if isinstance(draft, Draft) else draft
        with one_thread():
            return self._aids.completer.complete(text, calls)

    def _analyse(self, reading: Reading) -> _Analysis:
        concepts, ensemble = self.model.settings.concepts, self.model.ensemble
        features = torch.tensor(reading.features[None]).float()
        others = [c for c in concepts if isinstance(c, str) and c not in (*SCORED, ABNORMAL)]
        names = [*SCORED, *others]
        output = ensemble.output(features)
        columns = list(map(concepts.index, names))
        maps = heat_maps(ensemble, features, output.evidence, columns, self.cam)
        geometry = geometry_of(reading.anatomy, reading.frame, features.shape[-1])
        probabilities = ensemble.probabilities(output, geometry, concepts)[0]
        probabilities = rescaled(probabilities, self.model.settings.scales)
        _require_finite(*output, maps, torch.tensor(list(probabilities.values())))
        found = self._analyses[reading] = _Analysis(
            probabilities,
            dict(zip(names, map(reading.as_given, maps.numpy()), strict=True)),
            output.embedding[0].numpy(),
            DecodingCache(self._attention_inputs(features, output)),
            self._proposals(features),
        )
        return found

    def _attention_inputs(self, features: Tensor, output: EnsembleOutput) -> AttentionInputs:
        scored = list(map(self.model.settings.concepts.index, SCORED))
        return self.model.sat.attention_inputs(features, output.evidence[:, scored])

    def _prepare(self, film: Film) -> PreparedFilm:
        return self.screener.prepare(film if isinstance(film, Radiograph) else read_film(film))

    def _draft_batch(
        self, children: bool, films: Sequence[PreparedFilm | FilmError]
    ) -> list[Draft | FilmError]:
        squares = [film.square for film in films if isinstance(film, PreparedFilm)]
        gate_outputs = iter(self._screen(squares) if squares else ())

        def draft(film: PreparedFilm) -> Draft:
            return self.write(self.screener.read_upright(film, next(gate_outputs), children))

        return [
            _or_error(draft, film) if isinstance(film, PreparedFilm) else film for film in films
        ]

    def _screen(self, squares: Sequence[Pixels]) -> list[GateOutput]:
        with self._device_lock, torch.inference_mode():
            batch = torch.from_numpy(np.stack(squares))[:, None]
            maps, summaries, read = encode_views(self.encode, batch, bool(self.screener.segment))
        with one_thread(), torch.inference_mode():
            kinds, notices = self.model.gate(maps, summaries)
            _require_finite(halves := read.half(), kinds, notices)
            per_film = zip(halves.numpy(), kinds.tolist(), notices > 0, strict=True)
        return [
            GateOutput(
                features, dict(zip(KINDS, logits, strict=True)), list(compress(NOTICES, noticed))
            )
            for features, logits, noticed in per_film
        ]

    def _proposals(self, features: Tensor) -> list[Sentence]:
        if not (captioner := self.model.captioner):
            return []
        sections = captioner.reports(features)[0].items()
        return [
            Sentence(t, section, captioner.source) for section, texts in sections for t in texts
        ]

    def _words(
        self, cache: DecodingCache, sentences: Sequence[Sentence], reading: Reading
    ) -> Iterator[Word]:
        for sentence, maps in zip(sentences, self._writer.attention(cache, sentences), strict=True):
            grids = maps.numpy().reshape(-1, *reading.features.shape[1:])
            for position, text, punctuation in display_words(sentence.text):
                heat_map = reading.as_given(grids[position])
                yield Word(text, punctuation, sentence.section, sentence.source, heat_map)


def _require_finite(*outputs: Tensor) -> None:
    """Every comparison with NaN is false, so it would read as a film with no finding."""
    if not all(output.isfinite().all() for output in outputs):
        raise ModelError("The model gave values that are not numbers, so there is no draft.")


def _or_error(work: Callable[[Item], Result], film: Item) -> Result | FilmError:
    try:
        return work(film)
    except FilmError as error:
        return error


def _concepts(found: _Analysis, calls: Mapping[str, Mention]) -> Iterator[Concept]:
    """The scored findings, the other findings, then details, which share a finding's map."""
    probabilities, maps = found.probabilities, {n: m.copy() for n, m in found.maps.items()}
    for name, heat_map in maps.items():
        details = {kind: d for kind in DETAILS if (d := getattr(calls[name], kind))}
        yield Concept(name, round(probabilities[name], 4), calls[name].call, heat_map, details)
    for detail in probabilities:
        if isinstance(detail, Detail):
            probability = min(probabilities[detail], probabilities[detail.finding])
            call = call_of_detail(detail, probability, calls)
            yield Concept(detail, round(probability, 4), call, maps[detail.finding])


def _calls_of(draft: Draft) -> DraftCalls:
    called = [c for c in draft.finding_concepts if c.call != "absent"]
    stated = [Mention(c.name, c.call, **c.details) for c in called if c.call == "present"]
    suggested = [c.name for c in called if c.call == "uncertain"]
    return DraftCalls(present=stated, suggested=suggested, unchecked=draft.unchecked)


def _checked(change: Mention) -> Mention:
    if change.finding not in SCORED or change.call not in ("present", "uncertain", "absent"):
        raise CxrcapError(f"Only these can be called present, uncertain or absent: {[*SCORED]}.")
    for kind, details in DETAILS.items():
        detail = getattr(change, kind)
        if detail and (detail not in details or kind not in detail_kinds(change.finding)):
            raise CxrcapError(f"{detail!r} is not a {kind} that {change.finding} can have.")
    return change
