"""The encoder-decoder of Rio-Torto et al.: GPT attends to the feature map at every word."""

from torch import Tensor, nn
from torch.nn import functional as F

from ..gpt import HEAD_SIZE, WIDTH, CrossAttend, Gpt, GptConfig
from ..search import Step
from .beams import MAX_TOKENS
from .captioner import Captioner, CaptionerConfig, normalised

_HEADS = 2


def _by_head(rows: Tensor) -> Tensor:
    return rows.unflatten(2, (-1, HEAD_SIZE)).transpose(1, 2)


class CrossAttention(Captioner):
    def __init__(self, config: CaptionerConfig) -> None:
        super().__init__(config)
        size = _HEADS * HEAD_SIZE
        self.gpt = Gpt(GptConfig(len(config.tokens)))
        self.annotate = nn.Linear(config.channels, size)
        self.place = nn.Embedding(config.places, size)
        self.query = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, size))
        self.output = nn.Linear(size, WIDTH)

    def _cross_attend(self, features: Tensor) -> CrossAttend:
        annotations = self.annotate(normalised(features).flatten(2).mT)
        keys, values = _by_head(annotations + self.place.weight), _by_head(annotations)

        def cross_attend(states: Tensor) -> Tensor:
            context = F.scaled_dot_product_attention(_by_head(self.query(states)), keys, values)
            return self.output(context.transpose(1, 2).flatten(2))

        return cross_attend

    def states(self, features: Tensor, texts: Tensor) -> Tensor:
        return self.gpt.states(texts[:, :-1], cross_attend=self._cross_attend(features))

    def forward(self, features: Tensor, texts: Tensor) -> Tensor:
        return self.gpt.scores(self.states(features, texts))

    def steps(self, features: Tensor) -> Step:
        return self.gpt.steps(len(features), MAX_TOKENS, self._cross_attend(features))
