"""The article encoder that the neural baselines share: text vectors and category embeddings, side by side."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from baselines.layers import CATEGORY_SIZE, code_embedding
from bench.training.two_tower import ArticleBatch, TwoTower


class JoinedFields(nn.Module):
    """The title's vector comes first."""

    def __init__(self, model: TwoTower, text_encoder: Callable[[], nn.Module], text_size: int) -> None:
        super().__init__()
        fields = model.config.fields
        self.texts = nn.ModuleDict({name: text_encoder() for name in ("title", "abstract") if name in fields})
        self.codes = nn.ModuleDict(
            {name: code_embedding(getattr(model.sizes, name)) for name in ("category", "subcategory") if name in fields}
        )
        self.size = len(self.texts) * text_size + len(self.codes) * CATEGORY_SIZE

    def parts(self, articles: ArticleBatch) -> dict[str, Tensor]:
        texts = {name: encode(articles.texts[name]) for name, encode in self.texts.items()}
        return texts | {name: embed(articles.codes[name]) for name, embed in self.codes.items()}

    def forward(self, articles: ArticleBatch) -> Tensor:
        return torch.cat(list(self.parts(articles).values()), 1)
