"""The way from requests to scores through a neural model's parts: each distinct article once, and no padding."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from bench.data.articles import Articles, find
from bench.data.hashing import hash_rows, mix
from bench.data.impressions import Requests
from bench.data.ragged import Ragged, Rows, chunks_of
from bench.device import runs_padded, to_device
from bench.errors import BenchError
from bench.training.batches import ArticleBatch, LossBatch, ReaderBatch, Sizes, Uses
from bench.training.dropout import Dropout
from bench.training.parts import DotProduct, Loss, Part, Scorer, UserEncoder
from bench.training.sequences import Layout, Sequences
from bench.training.sources import SECTIONS, Sentences, States, Words
from bench.training.sums import row_products

_SCORING_BATCH = 1 << 15
_PERSONAL_BATCH = 1 << 12


@dataclass(frozen=True)
class _Encoded:
    """Article vectors, and some requests' histories and candidates as places among them."""

    rows: np.ndarray
    vectors: Tensor
    history: Ragged
    candidates: Ragged

    def take(self, requests: Rows) -> "_Encoded":
        return replace(self, history=self.history.take(requests), candidates=self.candidates.take(requests))


class Network(nn.Module):
    """The sources that some part reads, and the parts."""

    sizes: Sizes
    tokens: Words
    words: nn.Embedding
    sentences: Sentences
    states: States
    user_vectors: nn.Embedding
    article: nn.Module
    no_clicks: nn.Parameter
    user: nn.Module
    scorer: Scorer
    objective: Loss

    def __init__(self, config: Any, reads: frozenset[str], vocabulary: dict[str, pa.Array]) -> None:
        super().__init__()
        self.config, self.reads, self.vocabulary = config, reads, vocabulary
        self.dropout = Dropout(config.dropout)

    @property
    def device(self) -> torch.device:
        return self.no_clicks.device

    def _tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self.device)

    def _codes(self, name: str, values: pa.Array) -> np.ndarray:
        """Categories, subcategories or users as codes; 0 for those that training never saw."""
        return find(values, self.vocabulary[name]) + 1

    def _encode_articles(self, articles: Articles, rows: np.ndarray, uses: Uses | None = None) -> Tensor:
        sections = [name for name in self.config.fields if name in SECTIONS]
        forms: dict[str, Any] = {"uses": uses}
        forms["codes"] = {
            name: self._tensor(self._codes(name, getattr(articles, name).take(rows))) for name in sections
        }
        if "words" in self.reads:
            forms["texts"] = self.tokens.of(articles, rows, self.words, self.dropout)
        if "sentences" in self.reads:
            forms["vectors"] = self.sentences.of(articles, rows)
        if "states" in self.reads:
            forms["states"] = self.states.of(articles, rows)
        return self.article(ArticleBatch(**forms)).float()

    def _user_vectors(self, users: Tensor) -> Any:
        return self.user_vectors(users) if "user_vectors" in self.reads else None

    def _encode(self, requests: Requests, users: Tensor) -> _Encoded:
        rows, history, candidates = requests.distinct(self.config.history)
        if not self._is_personal:
            return _Encoded(rows, self._encode_articles(requests.articles, rows), history, candidates)
        articles = np.concatenate([history.values, candidates.values])
        uses = Uses(articles, np.concatenate([history.owners, candidates.owners]), self._user_vectors(users))
        clicked, shown = np.split(np.arange(len(articles)), [len(history.values)])
        vectors = self._encode_articles(requests.articles, rows, uses)
        return _Encoded(rows[articles], vectors, history.with_values(clicked), candidates.with_values(shown))

    def _readers(self, requests: Requests, users: Tensor, encoded: _Encoded) -> ReaderBatch:
        vectors, history, candidates = encoded.vectors, encoded.history, encoded.candidates
        clicked, places = np.unique(history.values, return_inverse=True)
        table = torch.cat([vectors.index_select(0, self._tensor(clicked)), self.no_clicks])
        return ReaderBatch(
            requests=replace(requests, history=requests.history.last(self.config.history)),
            history=Sequences(Layout(history.with_values(places).or_else(len(clicked)), self.device), table),
            users=users,
            candidates=vectors.index_select(0, self._tensor(candidates.values)),
            owners=self._tensor(candidates.owners),
            user_vectors=self._user_vectors(users),
        )

    def _user_results(self, readers: ReaderBatch) -> Tensor:
        user = self.user
        results = user(readers) if isinstance(user, UserEncoder) else user(readers.history, readers.users)
        rows = len(readers.candidates if self._sees_candidates else readers.users)
        if (len(results), results.shape[-1]) != (rows, self.sizes.article):
            raise BenchError(
                f"The user encoder gave shape {tuple(results.shape)}, not ({rows}, {self.sizes.article}). "
                "It must give one vector per reader, or with `per_candidate = True` one per candidate."
            )
        return results.float()

    @property
    def _is_personal(self) -> bool:
        return getattr(self.article, "personal", False)

    @property
    def _sees_candidates(self) -> bool:
        return getattr(self.user, "per_candidate", False)

    @property
    def _shares_readers(self) -> bool:
        is_timeless = vars(type(self.user)).get("timeless") or not isinstance(self.user, UserEncoder)
        return bool(is_timeless) and not self._sees_candidates and not self._is_personal

    def _scores(self, readers: ReaderBatch, user_results: Tensor) -> Tensor:
        per_candidate = user_results if self._sees_candidates else user_results.index_select(0, readers.owners)
        return self.scorer(per_candidate, readers).float()

    def loss(self, examples: Requests) -> Tensor:
        codes = self._codes("user", examples.users)
        encoded = self._encode(examples, users := self._tensor(codes))
        readers = self._readers(examples, users, encoded)
        if self._shares_readers:
            _, firsts, places = np.unique(hash_rows(encoded.history) ^ mix(codes), True, True)
            distinct = self._readers(examples.take(firsts), self._tensor(codes[firsts]), encoded.take(firsts))
            user_results = self._user_results(distinct).index_select(0, self._tensor(places))
        else:
            user_results = self._user_results(readers)
        loss = self.objective(self._scores(readers, user_results).view(len(examples), -1))
        parts = [part for part in self.children() if isinstance(part, Part)]
        if adding := [part for part in parts if type(part).extra_loss is not Part.extra_loss]:
            categories = self._tensor(self._codes("category", examples.articles.category.take(encoded.rows)))
            batch = LossBatch(readers, user_results, encoded.vectors, self._tensor(_shares(encoded)), categories)
            loss = loss + sum(part.extra_loss(batch) for part in adding)
        return loss

    def _dot_products(self, requests: Requests, encoded: _Encoded) -> Tensor:
        """Where no part but the dot product looks at the candidates, their vectors need not be copied out."""
        scores = []
        for chunk in chunks_of(encoded.history.lengths + 1, _SCORING_BATCH):
            part, own = requests.take(chunk), encoded.take(chunk)
            unshown = replace(own, candidates=Ragged.empty(len(part)))
            users = self._user_results(self._readers(part, self._tensor(self._codes("user", part.users)), unshown))
            interests = users.reshape(len(part), -1, self.sizes.article).unbind(1)
            products = [row_products(own.vectors, own.candidates, one.contiguous()) for one in interests]
            scores.append(torch.stack(products).amax(0))
        return torch.cat(scores)

    def predict(self, requests: Requests) -> Tensor:
        rows, history, candidates = requests.distinct(self.config.history)
        personal = self._is_personal
        if not personal:
            if "sentences" in self.reads:  # all at once, so that the encoder gets full batches
                self.sentences.of(requests.articles, rows)
            batches = np.array_split(rows, -(-len(rows) * 16 // _SCORING_BATCH))
            vectors = torch.cat([self._encode_articles(requests.articles, batch) for batch in batches])
            if self._shares_readers and type(self.scorer) is DotProduct and not runs_padded(self.device):
                return self._dot_products(requests, _Encoded(rows, vectors.contiguous(), history, candidates))
        work = history.lengths + candidates.lengths
        if self._sees_candidates:
            work = (history.lengths + 1) * candidates.lengths
        scores = []
        for chunk in chunks_of(work, _PERSONAL_BATCH if personal else _SCORING_BATCH):
            part = requests.take(chunk)
            users = self._tensor(self._codes("user", part.users))
            if personal:
                encoded = self._encode(part, users)
            else:
                encoded = _Encoded(rows, vectors, history, candidates).take(chunk)
            readers = self._readers(part, users, encoded)
            scores.append(self._scores(readers, self._user_results(readers)))
        return torch.cat(scores)


def _shares(encoded: _Encoded) -> np.ndarray:
    """Each example weighs the same, shared evenly by its articles."""
    history, candidates = encoded.history, encoded.candidates
    share = 1 / (history.lengths + candidates.lengths) / len(history)
    weights = sum(np.bincount(part.values, part.spread(share), len(encoded.rows)) for part in (history, candidates))
    return np.asarray(weights, np.float32)
