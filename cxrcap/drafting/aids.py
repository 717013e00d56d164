"""The writing aids, made ready when a reader first asks for one."""

import threading
from functools import cached_property

from ..models.checkpoint import Model, load_model, shipped_model
from ..models.gpt_runtime import GptRuntime
from .completion import Completer
from .impression import Concluder


class WritingAids:
    def __init__(self, model: Model, gpt: GptRuntime) -> None:
        self._model, self._gpt = model, gpt
        self._lock = threading.Lock()

    @cached_property
    def _parts(self) -> tuple[Completer, Concluder]:
        model, gpt = self._model, self._gpt
        if not gpt.tokenizer.spells_any_text:  # an earlier format's GPT knows only drafts
            model = load_model(shipped_model())
            gpt = GptRuntime(model.gpt)
        parts = (gpt, model.phrases, model.settings.words)
        return Completer(*parts), Concluder(*parts)

    @property
    def completer(self) -> Completer:
        with self._lock:
            return self._parts[0]

    @property
    def concluder(self) -> Concluder:
        with self._lock:
            return self._parts[1]
