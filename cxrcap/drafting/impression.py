"""The Impression for a reader's own Findings.

Left to itself, GPT drops findings and invents others. So the rules choose what is concluded and
list its safe wordings. GPT chooses among those, and words the conclusion that nothing is acute.
"""

import re
from collections.abc import Collection

from ..language.abnormal import Weight, spares_heart_and_lungs, weight_of
from ..language.claims import claims_of
from ..language.prompts import as_read, report_prompt
from ..language.rules import NO_DEFINITE_ACUTE_FINDING, Rule
from ..language.summary import as_sentence, statements, wordings
from ..language.text import split_sentences, to_words
from ..language.vocabulary import IMPRESSION
from ..models.decoding import SpeculativeDecoder
from ..models.gpt_runtime import GptRuntime
from ..models.phrases import Phrases
from ..models.search import Speller, Tokens, best_sentence

_READ_TOKENS = 200  # of Findings, and the rest of GPT's context is for the Impression
_NOTHING_ACUTE = re.compile(
    r"(?:no|negative for)(?: radiographic)?(?: evidence of)? (?:acute|active)(?: or active)?"
    r"(?: radiographic)?(?: cardiopulmonary| pulmonary| intrathoracic|"
    r" cardiac, pulmonary or pleural| cardiac or pulmonary)?"
    r" (?:disease(?: process)?|abnormalit(?:y|ies)|process|findings?)(?: identified)?"
)
_ITS_WORDS = frozenset(re.findall(r"\w+|,", _NOTHING_ACUTE.pattern)) | {
    *("abnormality", "abnormalities", "finding", ".")
}
_USUAL_CONCLUSION = "no acute cardiopulmonary abnormality"
_ONE_LUNG = re.compile(r"\b(?:left|right) (?:\w+ )?(?:lung|lobe|base|apex)\b")


def _nothing_acute_rule(beside: Weight) -> Rule:
    """A chronic disease may well be active, and a fracture may be acute."""
    words = _ITS_WORDS - {"active"} if beside >= Weight.CHRONIC else _ITS_WORDS
    needed = "cardiopulmonary" if beside > Weight.CHRONIC else ""

    def may_begin(text: str) -> bool:
        return words.issuperset(to_words(text))

    return Rule(
        may_begin,
        lambda text: may_begin(text) and needed in text and bool(_NOTHING_ACUTE.fullmatch(text)),
    )


def _clears_the_lungs(findings: str) -> bool:
    sentences = split_sentences(findings.lower().replace("otherwise", ""))
    cleared = [s for s in sentences if "opacity" in claims_of(s).denied or " clear" in f" {s}"]
    sides = {match[0].split()[0] for text in cleared for match in _ONE_LUNG.finditer(text)}
    return len(sides) == 2 or not all(map(_ONE_LUNG.search, cleared))


class Concluder:
    def __init__(self, gpt: GptRuntime, phrases: Phrases, words: Collection[str]) -> None:
        self._gpt, self._phrases = gpt, phrases
        self._speller = Speller(gpt.tokenizer.spellings, (word.lower() for word in words))

    def impression(self, findings: str) -> str:
        if not re.search(r"[^\W\d_]", findings):
            return ""
        weighed = [(max(map(weight_of, group)), group) for group in statements(findings)]
        kept = [pair for pair in weighed if pair[0] > Weight.INCIDENTAL]
        kept.sort(key=lambda pair: -pair[0])

        decoder, encode = (
            SpeculativeDecoder(self._gpt, self._phrases.guess),
            self._gpt.tokenizer.encode,
        )
        read = encode(as_read(findings))[:_READ_TOKENS]
        prompt = (*encode(report_prompt(None)), *read, *encode([IMPRESSION]))
        written = list[str]()
        for sentence in (sentence for _, group in kept for sentence in group):
            options = wordings(sentence)
            if options[1:]:
                options.sort(key=lambda text: -self._likelihood(decoder, prompt, text))
            if options[0] not in written:
                written.append(options[0])
                prompt += tuple(encode(as_read(options[0])))
        worst = kept[0][0] if kept else Weight.NORMAL
        unknown = "\n".join(s for weight, group in kept if weight == Weight.UNKNOWN for s in group)
        if worst <= Weight.UNKNOWN and spares_heart_and_lungs(unknown):
            if _clears_the_lungs(findings):
                written.append(as_sentence(self._nothing_acute(decoder, prompt, worst)))
            elif not unknown:  # Findings that leave out a lung can't bear a firm conclusion
                written.append(as_sentence(NO_DEFINITE_ACUTE_FINDING))
        return " ".join(written)

    def _likelihood(self, decoder: SpeculativeDecoder, prompt: Tokens, text: str) -> float:
        """The log probability of the text."""
        tokens = tuple(self._gpt.tokenizer.encode(as_read(text)))
        if len(prompt) + len(tokens) > self._gpt.length:
            return -len(tokens)
        decoder.read(prompt, tokens[:-1])
        scores = (decoder.log_probabilities(prompt + tokens[:at]) for at in range(len(tokens)))
        return sum(float(s[t]) for s, t in zip(scores, tokens, strict=True) if s is not None)

    def _nothing_acute(self, decoder: SpeculativeDecoder, prompt: Tokens, beside: Weight) -> str:
        rule = _nothing_acute_rule(beside)
        text = best_sentence(lambda own: decoder.choices_after(prompt + own), self._speller, rule)
        return text or _USUAL_CONCLUSION
