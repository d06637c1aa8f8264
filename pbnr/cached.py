"""PBNR without a prompt per pair: T5 encodes each text once, and only its decoder runs for each pair."""

from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.data.hashing import hash_rows
from bench.data.impressions import Impressions, Requests
from bench.data.ragged import Ragged
from bench.model import NameOrPath, Range, Recommender, Settings, shards_of
from bench.text.languages import ENGLISH_ENCODER
from bench.text.sentences import sentence_vectors, typical_rows
from bench.text.similarity import centred, compare, distilled, soft_maximum
from pbnr.backbones.fast_t5 import answers_of
from pbnr.backbones.t5_weights import store_outline, stored_outline
from pbnr.pair_decoder import NOTES, REQUESTS, PairDecoder
from pbnr.pooling import PooledEncoder
from pbnr.prompts import describe, listing, tagged
from pbnr.settings import AnswerSettings
from pbnr.yes_no import YesNoRecommender, mixed_loss

_SIMILAR_CLICKS = 200
_SHARPNESS = 6.0
_MIX_RATE = 0.02
_PAIRS_AT_ONCE = 512


class CachedSettings(AnswerSettings):
    want: Literal["none", "diverse", "similar"] = "none"
    """The request made when scoring. One trained model takes all three."""
    request_share: float = Field(0.3, ge=0, le=1)
    """The share of training examples that carry the request which their click fulfils."""
    history: PositiveInt = 30
    """The latest clicks that the decoder attends to."""
    decoder_layers: PositiveInt = 1
    """The lowest layers of T5's decoder that are kept."""
    teacher: NameOrPath = ENGLISH_ENCODER
    """A sentence encoder that T5's vectors are fitted to, for the similarity. Scoring does not use it. "" for none."""
    parts: Literal["both", "decoder", "similarity"] = "both"
    """What makes up the logit, for ablations."""
    learning_rate: PositiveFloat = 1e-3
    """AdamW's peak step size."""
    epochs: PositiveInt = 3
    """The most passes over the training clicks."""


class Cached(YesNoRecommender):
    """The decoder's yes or no about pooled articles, plus a learned multiple of their similarity."""

    label = "PBNR-cached"
    version = 1
    scoring_only = ("want",)
    encodes_articles_once = True
    Config: ClassVar[type[Settings]] = CachedSettings
    inputs = frozenset({"history", "text"})
    defining = ("want", "parts", "backbone")
    demo = {"max_steps": 60, "batch_size": 16, "history": 10}
    search_space = {
        "learning_rate": Range(3e-5, 3e-3, log=True),
        "lambda": Range(0.0, 1.0),
        "decoder_layers": [1, 2, 4],
    }
    config: CachedSettings
    network: PairDecoder

    @cached_property
    def _encoder(self) -> PooledEncoder:
        return PooledEncoder(self.config.backbone, self.hardware.device)

    def _texts(self, requests: Requests, rows: np.ndarray) -> pa.Array:
        return describe(requests.articles, rows, self.config.article)

    def build(self, train: Impressions) -> nn.Module:
        t5, self.tokenizer = self._encoder.pretrained
        pair_decoder = PairDecoder(t5.shape, self.config.decoder_layers, self.config.dropout)
        pair_decoder.decoder.load_state_dict(t5.decoder.state_dict(), strict=False)
        # All at once, so that the encoder gets full batches.
        self._encoder.cache.vectors(self._texts(train, np.flatnonzero(train.article_mask())))
        notes = self._encoder.cache.vectors(pa.array(NOTES))
        # Notes share most of their words. Whitening sets them equally far apart, so that one word can flip the answer.
        left, _, right = np.linalg.svd(notes - notes.mean(0), full_matrices=False)
        pair_decoder.notes = torch.from_numpy(left[:, :-1] @ right[:-1])
        typical = typical_rows(train)
        pooled = self._encoder.cache.vectors(self._texts(train, typical))
        pair_decoder.centre, pair_decoder.projection = torch.from_numpy(pooled.mean(0)[None]), torch.eye(t5.shape.size)
        if self.config.teacher:
            taught = sentence_vectors(self.config.teacher, train.articles.title.take(typical), self.config.device)
            pair_decoder.projection = torch.from_numpy(distilled(pooled, taught))
        yes, no = t5.output[answers_of(self.tokenizer).telling.tolist()]
        pair_decoder.tokens = torch.stack([t5.embedding[t5.shape.start_token], yes - no]).detach()
        return pair_decoder

    def rebuild(self, folder: Path) -> nn.Module:
        shape, self.tokenizer = stored_outline(folder)
        return PairDecoder(shape, self.config.decoder_layers, self.config.dropout)

    def save(self, folder: Path) -> None:
        super().save(folder)
        store_outline(folder, self.network.shape, self.tokenizer)

    def optimizers(self) -> list[Optimizer]:
        # Three lone numbers would hardly move at the decoder's rate.
        mix: dict[str, Any] = {"params": [self.network.mix], "lr": _MIX_RATE, "weight_decay": 0.0}
        return self.adamw([{"params": self.network.decoder.parameters()}, mix])

    def _notes(self, requests: Requests, wants: np.ndarray | int) -> np.ndarray:
        """Per candidate, its place in NOTES."""
        popular = tagged(requests, "popular", self.config) if "live" in self.inputs else 0
        return 4 * wants + 2 * tagged(requests, "diverse", self.config) + popular

    def _logits(self, requests: Requests, wants: np.ndarray | int) -> Tensor:
        rows, history, candidates = requests.distinct(max(_SIMILAR_CLICKS, self.config.history))
        pooled = self._encoder.cache.vectors(self._texts(requests, rows))
        centre, projection = self.network.centre.cpu().numpy(), self.network.projection.cpu().numpy()
        answer_weight, similarity_weight, bias = self.network.mix
        logits = bias.expand(len(candidates.values))
        if self.config.parts != "decoder":
            vectors = centred(pooled @ projection, centre @ projection)
            similarity = compare(vectors, history, candidates, partial(soft_maximum, sharpness=_SHARPNESS))
            logits = logits + similarity_weight * self.tensor(10 * similarity[:, 0].astype(np.float32))
        if self.config.parts != "similarity":
            recent, notes = history.last(self.config.history), self._notes(requests, wants)
            table = self.tensor(centred(pooled, centre))
            logits = logits + answer_weight * self._answers(table, recent, candidates, notes)
        return logits

    def _answers(self, table: Tensor, history: Ragged, candidates: Ragged, notes: np.ndarray) -> Tensor:
        owners, answers = candidates.owners, []
        by_length = np.argsort(history.lengths[owners], kind="stable")
        for pairs in np.array_split(by_length, -(-len(owners) // _PAIRS_AT_ONCE)):
            read = history.take(owners[pairs])
            clicks = self.tensor(read.padded(read.lengths.max(), -1))
            shown, clicked = table[self.tensor(candidates.values[pairs])], table[clicks]
            answers.append(self.network(shown, self.tensor(notes[pairs]), clicked, clicks >= 0))
        return torch.cat(answers)[self.tensor(np.argsort(by_length))]

    def loss(self, examples: Requests) -> Tensor:
        shown = examples.candidates
        fulfilled = np.where(tagged(examples, "diverse", self.config)[shown.starts], 1, 2)
        asks = hash_rows(shown) / 2.0**64 < self.config.request_share  # varies with the non-clicks drawn
        logits = self._logits(examples, shown.spread(fulfilled * asks)).view(len(examples), -1)
        # Nothing is ever generated, so the likelihood is over the two answers alone.
        nll = -nn.functional.logsigmoid(torch.cat([logits[:, :1], -logits[:, 1:]], 1))
        return mixed_loss(nll, logits, self.config.lambda_)

    def predict(self, requests: Requests) -> Tensor:
        return self._logits(requests, REQUESTS.index(self.config.want))

    def shards(self, requests: Requests) -> list[np.ndarray]:
        return shards_of(requests.candidates, 1 << 17)

    def steered(self, want: str) -> Recommender:
        self.config = self.config.model_copy(update={"want": want})
        return self

    def explain(self, requests: Requests) -> list[str]:
        recent = requests.history.last(self.config.history)
        read = listing(self._texts(requests, recent.values), recent.with_values(np.arange(len(recent.values))))
        notes = self._notes(requests, REQUESTS.index(self.config.want))
        parts = (
            read.take(requests.candidates.owners).to_pylist(),
            notes,
            self._texts(requests, requests.candidates.values).to_pylist(),
        )
        return [f"{clicks} | {NOTES[note]} | {candidate}" for clicks, note, candidate in zip(*parts, strict=True)]


class CachedLive(Cached):
    """The same, with the candidate tagged popular by its live clicks."""

    label = "PBNR-cached (live)"
    scoring_only = Cached.scoring_only
    inputs = Cached.inputs | {"live"}

    def facts(self, requests: Requests) -> dict[str, float]:
        return {"tagged_share": float(tagged(requests, "popular", self.config).mean())}
