"""The forms in which a network can read articles, and the settings that come with each."""

from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from tokenizers import Tokenizer
from torch import Tensor, nn

from bench.data.articles import Articles
from bench.data.ragged import Ragged
from bench.device import runs_padded, to_device
from bench.model import NameOrPath, Settings
from bench.text.languages import ENGLISH_ENCODER
from bench.text.pretrained import tokenize
from bench.text.sentences import article_vectors
from bench.text.similarity import centred
from bench.text.spelling import tidied
from bench.text.tuned import PartlyTuned
from bench.training.dropout import use_quick_dropout
from bench.training.sequences import Layout, Sequences

ArticleField = Literal["title", "abstract", "category", "subcategory"]
TEXTS, SECTIONS = ("title", "abstract"), ("category", "subcategory")


class WordSettings(Settings):
    words: NameOrPath = ENGLISH_ENCODER
    """A pretrained encoder's name or folder, or a GloVe text file."""
    word_size: PositiveInt = 300
    """An encoder's word vectors are reduced to this size by PCA."""
    title_tokens: PositiveInt = 30
    """Titles are cut here."""
    abstract_tokens: PositiveInt = 50
    """Abstracts are cut here."""


class SentenceSettings(Settings):
    encoder: NameOrPath = ENGLISH_ENCODER
    """Any Hugging Face text encoder, by name or folder, or a Parquet file of article vectors."""


class StateSettings(SentenceSettings):
    encoder: NameOrPath = ENGLISH_ENCODER
    """Any Hugging Face text encoder, by name or folder."""
    tuned_layers: NonNegativeInt = 2
    """The encoder's top layers that learn. The others run once per article."""
    encoder_learning_rate: PositiveFloat = 1e-5
    """Adam's step size for those layers."""
    tokens: PositiveInt = 40
    """An article's text is cut here."""


class UserVectorSettings(Settings):
    user_size: PositiveInt = 50
    """The width of the vector that is learned for each user."""


SETTINGS_OF = {
    "words": WordSettings,
    "sentences": SentenceSettings,
    "states": StateSettings,
    "user_vectors": UserVectorSettings,
}


def one_text(articles: Articles, rows: np.ndarray, fields: list[ArticleField]) -> pa.Array:
    """The fields as a pretrained encoder reads them: `category: subcategory: title: abstract`, less empty ones."""
    columns = [tidied(getattr(articles, name).take(rows)) for name in (*SECTIONS, *TEXTS) if name in fields]
    filled = [pc.if_else(pc.equal(column, ""), "", pc.binary_join_element_wise(column, ": ", "")) for column in columns]
    return pc.utf8_slice_codeunits(pc.binary_join_element_wise(*filled, ""), 0, -2)


def frozen_vectors(config: Any, articles: Articles, rows: np.ndarray) -> np.ndarray:
    return article_vectors(config, articles, rows, one_text(articles, rows, config.fields))


class Words:
    """The tokens of each text field, looked up in a table that learns."""

    def __init__(self, config: Any, tokenizer: Tokenizer) -> None:
        self.config, self.tokenizer = config, tokenizer
        self._catalogue: Articles | None = None

    def of(self, articles: Articles, rows: np.ndarray, table: nn.Embedding, dropout: nn.Module) -> dict[str, Sequences]:
        if articles is not self._catalogue:
            self._tokens = {name: self._tokenized(articles, name) for name in TEXTS if name in self.config.fields}
            self._catalogue = articles
        texts, device = {}, table.weight.device
        for name, tokens in self._tokens.items():
            chosen = tokens.take(rows)
            words, places = np.unique(chosen.values, return_inverse=True)
            # One dropout mask per distinct word lets the first layer run on words instead of positions.
            vectors = dropout(table(to_device(words, device)))
            texts[name] = Sequences(Layout(chosen.with_values(places), device), vectors)
        return texts

    def _tokenized(self, articles: Articles, name: str) -> Ragged:
        tokens = tokenize(self.tokenizer, tidied(getattr(articles, name)).to_pylist(), special_tokens=False)
        return tokens.first(getattr(self.config, f"{name}_tokens")).or_else(0)


class Sentences(nn.Module):
    """Frozen sentence vectors. Only their centre is stored."""

    centre: Tensor

    def __init__(self, config: Any, centre: np.ndarray) -> None:
        super().__init__()
        self.config, self.size = config, len(centre)
        self.register_buffer("centre", torch.from_numpy(centre))
        self._catalogue: Articles | None = None

    def of(self, articles: Articles, rows: np.ndarray) -> Tensor:
        if articles is not self._catalogue:
            self._vectors, self._known = np.empty((len(articles), self.size), np.float32), np.zeros(len(articles), bool)
            self._catalogue = articles
        if len(new := rows[~self._known[rows]]):
            found = frozen_vectors(self.config, articles, new)
            self._vectors[new], self._known[new] = centred(found, self.centre.cpu().numpy()), True
        return to_device(self._vectors[rows], self.centre.device)


class States(nn.Module):
    """A pretrained encoder's last states. Those below its tuned layers are kept for each article once computed."""

    def __init__(self, config: Any, device: torch.device) -> None:
        super().__init__()
        self.config, self.device = config, device
        self.encoder = PartlyTuned(config.encoder, config.tuned_layers, device)
        use_quick_dropout(self.encoder)
        self._catalogue: Articles | None = None

    def prepare(self, articles: Articles, rows: np.ndarray) -> None:
        if articles is not self._catalogue:
            texts = one_text(articles, np.arange(len(articles)), self.config.fields).to_pylist()
            self._tokens, self._known = self.encoder.tokens(texts, self.config.tokens), np.zeros(len(articles), bool)
            self._frozen = torch.empty(len(self._tokens.values), self.encoder.size, device=self.device)
            self._catalogue = articles
        if len(new := rows[~self._known[rows]]):
            slots = to_device(self._tokens.slots(new), self.device)
            self._frozen[slots], self._known[new] = self.encoder.frozen_states(self._tokens.take(new)), True

    def of(self, articles: Articles, rows: np.ndarray) -> Sequences:
        self.prepare(articles, rows)
        layout = Layout(self._tokens.take(rows).with_values(self._tokens.slots(rows)), self.device)
        tokens, frozen = layout.tensor(self._tokens.values[layout.rows.values]), self._frozen[layout.index]
        if runs_padded(self.device) and self.encoder.ignores_padding:
            padded = self.encoder.top(layout.padded(tokens)[0], *layout.padded(frozen))
            return Sequences(layout, layout.unpadded(padded), shared=False)
        blocks = zip(layout.blocks(tokens), layout.blocks(frozen), strict=True)
        return Sequences(layout, torch.cat([self.encoder.top(*block).flatten(0, 1) for block in blocks]), shared=False)
