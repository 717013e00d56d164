"""One draft: read, gate, encode, call, write, explain."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from .calls import call_of_detail, make_calls
from .draft import Concept, Draft, HeatMap, Reading, Word
from .errors import CxrcapError
from .imaging.radiograph import Radiograph
from .imaging.read import read_film
from .language.claims import claims_of
from .language.findings import ABNORMAL, DETAILS, SCORED, detail_kinds
from .language.labeller import Mention
from .language.text import display_words
from .language.vocabulary import Vocabulary
from .models.checkpoint import Model, load_model, shipped_model
from .models.gradcam import grad_cams
from .screening import check_tags, encode_upright
from .writer import Sentence, Writer


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


class Engine:
    """Load once and share: calls from several threads take turns at the model."""

    def __init__(self, model: Model, device: torch.device) -> None:
        self.model, self.device = model, device
        self._writer = Writer(
            model.sat, model.gpt, model.phrases, Vocabulary(model.settings.tokens)
        )
        self._turn = threading.Lock()

    @classmethod
    def load(
        cls, model: str | os.PathLike[str] | None = None, device: str | None = None
    ) -> "Engine":
        chosen = torch.device(device) if device else best_device()
        return cls(load_model(model or shipped_model(), chosen), chosen)

    @property
    def version(self) -> str:
        return self.model.version

    def draft(self, film: str | os.PathLike[str] | Radiograph) -> Draft:
        """Raises `UnreadableFilmError` or `RefusedFilmError` with the reason."""
        return self.write(self.read(film))

    def read(self, film: str | os.PathLike[str] | Radiograph) -> Reading:
        """The gate and the encoder."""
        radiograph = film if isinstance(film, Radiograph) else read_film(film)
        check_tags(radiograph)
        with self._turn, torch.no_grad():
            return encode_upright(radiograph, self.model, self.device)

    def write(self, reading: Reading, changes: Iterable[Mention] = ()) -> Draft:
        """Calls, text and maps, with a reader's `changes` in place of the model's calls."""
        changed = {mention.finding: _checked(mention) for mention in changes}
        settings, ensemble = self.model.settings, self.model.ensemble
        with self._turn, torch.no_grad():
            features = torch.tensor(reading.features[None], device=self.device).float()
            probabilities = dict(
                zip(settings.concepts, ensemble(features)[0].tolist(), strict=True)
            )
            own_calls = make_calls(probabilities, settings)
            calls = own_calls | changed

            # A reader who rejects the model's findings has reviewed what made it score abnormal.
            overruled = any(own_calls[name].call != "absent" for name in changed)
            probably_abnormal = probabilities[ABNORMAL] >= 0.5 and not overruled
            sentences = self._writer.write(features, calls, probably_abnormal)
            denied = {name for sentence in sentences for name in claims_of(sentence.text).denied}

            return Draft(
                words=list(self._words(features, sentences, reading.quarter_turns)),
                concepts=list(
                    self._concepts(features, probabilities, calls, reading.quarter_turns)
                ),
                abnormal=round(probabilities[ABNORMAL], 4),
                unchecked=sorted(denied - set(settings.reliable) - changed.keys()),
                model_version=self.version,
                reading=reading,
                embedding=ensemble.embed(features)[0].cpu().numpy(),
            )

    def _concepts(
        self,
        features: Tensor,
        probabilities: Mapping[str, float],
        calls: Mapping[str, Mention],
        turns: int,
    ) -> Iterator[Concept]:
        """The scored findings, the other findings, then details, which share a finding's map."""
        names = [*SCORED, *(name for name in calls if name not in SCORED)]
        indices = [self.model.settings.concepts.index(name) for name in names]
        maps = dict(
            zip(names, grad_cams(self.model.ensemble.heads, features, indices), strict=True)
        )
        for name in [*names, *(name for name in probabilities if "/" in name)]:
            finding = name.partition("/")[0]
            probability = min(probabilities[name], probabilities[finding])
            heat_map = _as_given(maps[finding], turns)
            if name == finding:
                details = {kind: d for kind in DETAILS if (d := getattr(calls[name], kind))}
                yield Concept(name, round(probability, 4), calls[name].call, heat_map, details)
            else:
                call = call_of_detail(name, probability, calls)
                yield Concept(name, round(probability, 4), call, heat_map)

    def _words(self, features: Tensor, sentences: Sequence[Sentence], turns: int) -> Iterator[Word]:
        attention = self._writer.attention(features, sentences)
        maps = (attention / attention.amax(dim=2, keepdim=True)).unflatten(2, features.shape[2:])
        for sentence, sentence_maps in zip(sentences, maps.cpu().numpy(), strict=True):
            for position, text, punctuation in display_words(sentence.text):
                heat_map = _as_given(sentence_maps[position], turns)
                yield Word(text, punctuation, sentence.section, sentence.source, heat_map)


def _as_given(heat_map: HeatMap, quarter_turns: int) -> HeatMap:
    return np.rot90(heat_map, quarter_turns).copy()


def _checked(change: Mention) -> Mention:
    if change.finding not in SCORED or change.call not in ("present", "uncertain", "absent"):
        raise CxrcapError(f"Only these can be called present, uncertain or absent: {[*SCORED]}.")
    for kind, details in DETAILS.items():
        detail = getattr(change, kind)
        if detail and (detail not in details or kind not in detail_kinds(change.finding)):
            raise CxrcapError(f"{detail!r} is not a {kind} that {change.finding} can have.")
    return change
