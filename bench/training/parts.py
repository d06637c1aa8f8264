"""The four parts of a neural model. Each is a torch module, built from the model's settings and sizes."""

from typing import Any, ClassVar

from torch import Tensor, nn

from bench.model import Settings
from bench.training.batches import ArticleBatch, LossBatch, ReaderBatch, Sizes


class Part(nn.Module):
    Config: ClassVar[type[Settings]] = Settings
    """Settings that the part adds to its model's."""
    version: ClassVar[int | None] = None
    """For an installed part: raise it whenever its results change."""
    reads: ClassVar[frozenset[str]] = frozenset()
    """Any of `words`, `sentences`, `states` and `user_vectors`. Their settings come with them."""
    inputs: ClassVar[frozenset[str]] = frozenset()
    """What the model must be given beyond history and text, such as `user` or `live`."""
    needs_showings: ClassVar[bool] = False
    earlier_names: ClassVar[dict[str, str]] = {}
    """How weights that an earlier release stored begin, and how they begin now."""

    def __init__(self, config: Any, sizes: Sizes) -> None:
        super().__init__()
        self.config, self.sizes = config, sizes

    def extra_loss(self, batch: LossBatch) -> Tensor:
        """A term to add to the loss, as a mean over the examples."""
        return batch.articles.new_zeros(())

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *others: Any) -> None:
        for earlier, now in self.earlier_names.items():
            for name in [name for name in state_dict if name.startswith(prefix + earlier)]:
                state_dict[prefix + now + name.removeprefix(prefix + earlier)] = state_dict.pop(name)
        super()._load_from_state_dict(state_dict, prefix, *others)


class ArticleEncoder(Part):
    reads = frozenset({"words"})
    personal: ClassVar[bool] = False
    """True if it gives one vector for each of `articles.uses`, so that an article can look different to each reader."""

    def forward(self, articles: ArticleBatch) -> Tensor:
        """One vector per article."""
        raise NotImplementedError


class UserEncoder(Part):
    per_candidate: ClassVar[bool] = False
    """True if it looks at the candidates, and gives a result for each of them instead of each reader."""
    timeless: ClassVar[bool] = False
    """True if it reads only the history and the user, so that it can run once per reader in a batch. Not inherited."""

    def forward(self, readers: ReaderBatch) -> Tensor:
        """Shape (readers, sizes.article), or (readers, interests, sizes.article)."""
        raise NotImplementedError


class Scorer(Part):
    def forward(self, users: Tensor, readers: ReaderBatch) -> Tensor:
        """One score per candidate. `users` holds the user encoder's result for each candidate."""
        raise NotImplementedError


class Loss(Part):
    def forward(self, scores: Tensor) -> Tensor:
        """The mean loss, from shape (examples, 1 + non-clicks) with the click first."""
        raise NotImplementedError


class DotProduct(Scorer):
    """The dot product of user and candidate; of several interests, the highest."""

    version = 1

    def forward(self, users: Tensor, readers: ReaderBatch) -> Tensor:
        if users.dim() == 3:
            return (readers.candidates[:, None] * users).sum(2).amax(1)
        return (readers.candidates * users).sum(1)


class Softmax(Loss):
    """The cross-entropy of picking the click."""

    version = 1

    def forward(self, scores: Tensor) -> Tensor:
        return -scores.log_softmax(1)[:, 0].mean()
