"""The neural baselines as they are usually written: padded tensors, every slot encoded, dense Adam.

`Plain` copies a fitted model's weights into torch's stock layers, so the two can be compared.
"""

import copy

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from baselines.layers import AdditivePooling, Convolution, SelfAttention


class Pooling(nn.Module):
    def __init__(self, fast):
        super().__init__()
        self.project, self.query = copy.deepcopy(fast.project), copy.deepcopy(fast.query)

    def forward(self, values, mask):
        logits = self.query(torch.tanh(self.project(values))).squeeze(-1)
        return (logits.masked_fill(~mask, -1e9).softmax(-1)[..., None] * values).sum(-2)


class Attention(nn.Module):
    def __init__(self, fast):
        super().__init__()
        self.heads, self.project, self.dropout = (
            fast.heads,
            copy.deepcopy(fast.project),
            nn.Dropout(fast.dropout.rate),
        )

    def forward(self, values, mask):
        query, key, value = (layer(values).unflatten(2, (self.heads, -1)).transpose(1, 2) for layer in self.project)
        logits = (query @ key.mT / query.shape[-1] ** 0.5).masked_fill(~mask[:, None, None], -1e9)
        return self.dropout((logits.softmax(-1) @ value).transpose(1, 2).flatten(2))


class Cnn(nn.Module):
    def __init__(self, fast):
        super().__init__()
        weight = fast.project.weight.detach().unflatten(0, (3, -1)).permute(1, 2, 0)
        self.convolve, self.dropout = (
            nn.Conv1d(weight.shape[1], len(weight), 3, padding=1),
            nn.Dropout(fast.dropout.rate),
        )
        self.convolve.load_state_dict({"weight": weight, "bias": fast.bias.detach().flatten()})

    def forward(self, values, mask):
        return self.dropout(self.convolve((values * mask[..., None]).mT).relu().mT)


class Stack(nn.ModuleList):
    def __init__(self, fast):
        kinds = {AdditivePooling: Pooling, SelfAttention: Attention, Convolution: Cnn}
        super().__init__(kinds[type(layer)](layer) for layer in fast.modules() if type(layer) in kinds)

    def forward(self, values, mask):
        for layer in self:
            values = layer(values, mask)
        return values


class Plain(nn.Module):
    def __init__(self, model, articles):
        super().__init__()
        self.model, self.name, fast = model, type(model).__name__, model.network
        self.words = nn.Embedding.from_pretrained(fast.words.weight.detach().clone(), freeze=False)
        self.dropout, self.no_clicks = nn.Dropout(model.config.dropout), nn.Parameter(fast.no_clicks.detach().clone())
        fields = next(module for module in fast.article.modules() if hasattr(module, "texts"))
        self.texts = nn.ModuleDict({name: Stack(encoder) for name, encoder in fields.texts.items()})
        self.codes = copy.deepcopy(fields.codes)
        if self.name == "NAML":
            self.dense, self.views = copy.deepcopy(fast.article.dense), Pooling(fast.article.attention)
        self.join = copy.deepcopy(fast.article[1]) if isinstance(fast.article, nn.Sequential) else nn.Identity()
        self.classifier = copy.deepcopy(getattr(fields, "classifier", None))
        if self.name == "LSTUR":
            gru = fast.user.short_term
            self.long_term = nn.Embedding.from_pretrained(fast.user.long_term.weight.detach().clone(), freeze=False)
            self.gru = nn.GRU(gru.from_input.in_features, gru.from_state.in_features, batch_first=True)
            parts = {"ih": gru.from_input, "hh": gru.from_state}
            self.gru.load_state_dict(
                {f"{kind}_{at}_l0": getattr(part, kind) for at, part in parts.items() for kind in ("weight", "bias")}
            )
        else:
            self.user = Stack(fast.user)
        self.tokens = {name: self._tokens(articles, name) for name in self.texts}
        self.columns = {
            name: torch.tensor(model.codes(name, getattr(articles, name))).long()
            for name in ("category", "subcategory")
        }

    def _tokens(self, articles, name):
        limit = getattr(self.model.config, f"{name}_tokens")
        texts = getattr(articles, name).to_pylist()
        rows = [self.model.tokenizer.encode(text, add_special_tokens=False).ids[:limit] or [0] for text in texts]
        return torch.tensor([row + [-1] * (limit - len(row)) for row in rows])

    def encode(self, rows):
        parts = []
        for name, encoder in self.texts.items():
            tokens = self.tokens[name][rows]
            parts.append(encoder(self.dropout(self.words(tokens.clamp(min=0))), tokens >= 0))
        for name, embed in self.codes.items():
            embedded = embed(self.columns[name][rows])
            parts.append(self.dense[name](embedded).relu() if self.name == "NAML" else embedded)
        if self.name == "NAML":
            return self.views(torch.stack(parts, 1), torch.ones(len(rows), len(parts), dtype=torch.bool))
        return self.join(torch.cat(parts, 1))

    def histories(self, requests):
        limit = self.model.config.history
        rows = [requests.history[at][-limit:].tolist() for at in range(len(requests))]
        return torch.tensor([row + [-1] * (limit - len(row)) for row in rows])

    def readers(self, clicked, mask, requests):
        first = (torch.arange(mask.shape[1]) == 0) & ~mask[:, :1]
        clicked, mask = torch.where(first[..., None], self.no_clicks, clicked), mask | first
        if self.name != "LSTUR":
            return self.user(clicked, mask)
        users = torch.tensor(self.model.codes("user", requests.users)).long()
        kept = torch.rand(len(users)) >= self.model.config.user_masking * self.training
        long_term, start = self.long_term(users) * (kept & (users > 0))[:, None], self.model.config.mode == "ini"
        states, _ = self.gru(clicked, long_term[None] if start else None)
        last = states[torch.arange(len(users)), mask.sum(1) - 1]
        return last if start else torch.cat([last, long_term], 1)

    def loss(self, examples):
        history = self.histories(examples)
        rows = torch.cat([history, torch.tensor(examples.candidates.values).view(len(examples), -1)], 1)
        vectors = self.encode(rows.clamp(min=0).flatten()).unflatten(0, rows.shape)
        clicked, shown = vectors[:, : history.shape[1]], vectors[:, history.shape[1] :]
        scores = (shown @ self.readers(clicked, history >= 0, examples)[..., None]).squeeze(-1)
        loss = functional.cross_entropy(scores, torch.zeros(len(examples), dtype=torch.long))
        if self.classifier is not None:
            guesses = self.classifier(vectors[..., : self.classifier.in_features])
            errors = functional.cross_entropy(guesses.mT, self.columns["category"][rows], reduction="none")
            loss = loss + self.model.config.topic_weight * ((errors * (rows >= 0)).sum(1) / (rows >= 0).sum(1)).mean()
        return loss

    @torch.no_grad()
    def score(self, requests, batch=128):
        """Like the peers' quick path: each article once, then padded users, then one product per impression."""
        self.eval()
        used = torch.tensor(np.flatnonzero(requests.article_mask()))
        encoded = torch.cat([self.encode(rows) for rows in used.split(batch)])
        vectors = torch.zeros(len(requests.articles), encoded.shape[1]).index_copy(0, used, encoded)
        scores = []
        for start in range(0, len(requests), batch):
            part = requests.take(slice(start, start + batch))
            history = self.histories(part)
            for at, reader in enumerate(self.readers(vectors[history], history >= 0, part)):
                scores.append(vectors[part.candidates[at].tolist()] @ reader)
        return torch.cat(scores).numpy()
