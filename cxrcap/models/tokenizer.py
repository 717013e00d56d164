"""GPT's tokenizer: DistilGPT2's byte pairs, or the word list of an earlier format."""

from collections.abc import Iterable, Sequence

from tokenizers import Tokenizer, models, pre_tokenizers

from ..language.vocabulary import UNKNOWN, spelling_of


class GptTokenizer:
    """Markers are tokens that no text is ever split into."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        ids = tokenizer.get_vocab()
        self.tokens = sorted(ids, key=ids.__getitem__)
        self.markers = {t: i for t, i in ids.items() if t[0] == "<" and t[-1] == ">" and t[2:]}
        # What each token adds to a text, with the space before it. A marker adds nothing.
        spell = (lambda t: tokenizer.decoder.decode([t])) if tokenizer.decoder else spelling_of
        self.spellings = ["" if token in self.markers else spell(token) for token in self.tokens]

    @classmethod
    def of_words(cls, words: Sequence[str]) -> "GptTokenizer":
        ids = {word: index for index, word in enumerate(words)}
        tokenizer = Tokenizer(models.WordLevel(ids, UNKNOWN))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        return cls(tokenizer)

    @classmethod
    def of_json(cls, text: str) -> "GptTokenizer":
        try:
            return cls(Tokenizer.from_str(text))
        except Exception as error:  # the library raises no narrower class
            raise ValueError(f"its tokenizer can't be read. {error}") from error

    @property
    def spells_any_text(self) -> bool:
        return isinstance(self.tokenizer.model, models.BPE)

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, pieces: Iterable[str]) -> list[int]:
        """Each piece is a marker or text. Markers that this GPT never learned are left out."""
        tokens, text = [], ""
        for piece in [*pieces, "<>"]:
            if piece.startswith("<"):
                tokens += self.tokenizer.encode(text).ids if text else []
                tokens += [self.markers[piece]] if piece in self.markers else []
                text = ""
            else:
                text += spelling_of(piece) if self.spells_any_text else f" {piece}"
        return tokens
