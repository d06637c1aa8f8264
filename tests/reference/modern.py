"""The later neural models from their equations, in the manner of `neural.py`."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from tests.reference.neural import NRMS, PLAIN, Plain, masked_softmax


class NPA(Plain):
    shares_articles = False

    def query(self, name, requests):
        user = self.embedded("user_vectors", self.coded("user", requests.users))
        return torch.tanh(self.dense(f"{name}.project", self.dense(f"{name}.preference", user).relu()))

    def attended(self, values, mask, query):
        return torch.einsum("ni,nid->nd", masked_softmax(torch.einsum("nid,nd->ni", values, query), mask), values)

    def vectors(self, rows, requests):
        query, flat = self.query("article.query", requests).repeat_interleave(rows.shape[1], 0), rows.flatten()
        parts = []
        for field in self.texts:
            words, mask = self.words(field, flat)
            parts.append(self.attended(self.convolved(f"article.texts.{field}", words), mask, query))
        parts += [self.embedded(f"article.codes.{field}", self.codes[field][flat]) for field in self.sections]
        return torch.cat(parts, 1).unflatten(0, rows.shape)

    def user(self, clicked, mask, requests):
        return self.attended(clicked, mask, self.query("user.query", requests))


class Fastformer(Plain):
    def normed(self, name, values):
        return functional.layer_norm(
            values, values.shape[-1:], *(self.weights[f"{name}.{k}"] for k in ("weight", "bias"))
        )

    def summary(self, name, values, mask):
        logits = torch.einsum("nihd,hd->nhi", values, self.weights[name]) / values.shape[-1] ** 0.5
        return torch.einsum("nhi,nihd->nhd", masked_softmax(logits, mask[:, None]), values)[:, None]

    def layer(self, name, values, mask):
        states = values + self.weights[f"{name}.positions"][: values.shape[1]]
        query, key = (self.dense(f"{name}.{k}", states).unflatten(2, (self.config.heads, -1)) for k in ("query", "key"))
        mixed = self.summary(f"{name}.query_logit", query, mask) * key
        attended = self.dense(f"{name}.mix", (self.summary(f"{name}.key_logit", mixed, mask) * query).flatten(2))
        states = self.normed(f"{name}.norms.0", states + self.dropped(attended + query.flatten(2)))
        forward = self.dense(f"{name}.feed_forward.2", functional.gelu(self.dense(f"{name}.feed_forward.0", states)))
        return self.pooled(f"{name}.pool", self.normed(f"{name}.norms.1", states + self.dropped(forward)), mask)

    def article(self, rows):
        parts = []
        for field in self.texts:
            words, mask = self.words(field, rows)
            name = f"article.texts.{field}"
            parts.append(self.layer(name, self.dense(f"{name}.inward", words), mask))
        parts += [self.embedded(f"article.codes.{field}", self.codes[field][rows]) for field in self.sections]
        return self.dense("article.project", torch.cat(parts, 1))

    def user(self, clicked, mask, requests):
        return self.layer("user.layer", clicked, mask)


class CAUM(NRMS):
    def joined_dense(self, parts, weights, bias):
        return torch.cat(parts, -1) @ torch.cat(weights, 1).T + self.weights[f"user.{bias}.bias"]

    def match(self, clicked, mask, shown, slots):
        weight = {name.split(".")[1]: value for name, value in self.weights.items() if name.endswith(".weight")}
        scores, clicked = [], clicked * mask[..., None]
        before, after = functional.pad(clicked, (0, 0, 1, -1)), functional.pad(clicked, (0, 0, -1, 1))
        for candidate in shown.unbind(1):
            beside = candidate[:, None].expand_as(clicked)
            filters = [*weight["local_clicks"].chunk(3), weight["local_candidate"]]
            local = self.joined_dense([before, clicked, after, beside], filters, "local_candidate")
            both = [weight["global_clicks"], weight["global_candidate"]]
            seen = self.joined_dense([clicked, beside], both, "global_candidate")
            wide = self.heads_attended(*(self.projected(f"user.{k}", seen) for k in ("query", "key", "value")), mask)
            mixed = self.joined_dense([local, wide], [weight["from_local"], weight["from_global"]], "from_local")
            both = [weight["weigh_mixed"], weight["weigh_candidate"]]
            hidden = torch.tanh(self.joined_dense([mixed, beside], both, "weigh_candidate"))
            logits = self.projected("user.weigh.3", torch.tanh(self.dense("user.weigh.1", hidden)))[..., 0]
            scores.append(torch.einsum("ni,nid,nd->n", masked_softmax(logits, mask), mixed, candidate))
        return torch.stack(scores, 1)


class PPRec(NRMS):
    def per_slot(self, requests, rows, measure):
        """A live measure for each article of a padded matrix, asked for one column at a time."""
        columns = []
        for column in rows.clamp(min=0).T.cpu().numpy():
            one_each = type(requests.candidates)(column, np.arange(len(column) + 1))
            columns.append(measure(replace(requests, candidates=one_each).live))
        return torch.tensor(np.array(columns).T)

    def rate(self, live):
        return live.clicks(self.config.hours) / (live.shows(self.config.hours) + self.config.prior_shows)

    def mlp(self, name, values):
        return self.dense(f"scorer.{name}.2", torch.tanh(self.dense(f"scorer.{name}.0", values)))[..., 0]

    def match(self, clicked, mask, shown, slots):
        rates = self.per_slot(slots.requests, slots.history, self.rate)
        buckets = (1 + (200 * rates).long().clamp(max=99)) * (slots.history >= 0)
        attended = self.self_attended("user.attend", clicked, mask)
        keys = torch.cat([attended, self.embedded("user.rates", buckets)], 2)
        logits = self.projected("user.pool.query", torch.tanh(self.dense("user.pool.project", keys)))[..., 0]
        user = torch.einsum("ni,nid->nd", masked_softmax(logits, mask), attended)

        hours = self.per_slot(slots.requests, slots.shown, lambda live: live.age())
        ages = self.embedded("scorer.ages", 1 + hours.long().clamp(max=99))
        timely = torch.sigmoid(self.mlp("time_gate", torch.cat([shown, ages], 2)))
        popularity = (1 - timely) * self.mlp("content", shown) + timely * self.mlp("recency", ages)
        rates = self.per_slot(slots.requests, slots.shown, self.rate).float()
        popularity = popularity + self.weights["scorer.rate_weight"] * rates
        gate = torch.sigmoid(self.mlp("user_gate", user))[:, None]
        return gate * torch.einsum("ncd,nd->nc", shown, user) + (1 - gate) * popularity


class OverPretrained(NRMS):
    """With transformers' own model and padded batches."""

    def __init__(self, model, articles):
        super().__init__(model, articles)
        self.tokenizer = AutoTokenizer.from_pretrained(self.config.encoder)
        self.encoder = AutoModel.from_pretrained(self.config.encoder, dtype=torch.float32).requires_grad_(False)
        columns = [getattr(articles, name).to_pylist() for name in (*self.sections, *self.texts)]
        self.described = [": ".join(filter(None, fields)) for fields in zip(*columns, strict=True)]

    def mean_state(self, texts):
        batch = self.tokenizer(texts, padding=True, return_tensors="pt")
        states = self.encoder.eval()(batch.input_ids, batch.attention_mask).last_hidden_state
        return functional.normalize((states * batch.attention_mask[..., None]).sum(1))


class DocVec(OverPretrained):
    def __init__(self, model, articles):
        super().__init__(model, articles)
        batches = (self.described[start : start + 256] for start in range(0, len(articles), 256))
        vectors = torch.cat([self.mean_state(batch) for batch in batches]) - model.network.sentences.centre
        self.frozen = functional.normalize(vectors) * self.config.length

    def article(self, rows):
        hidden = self.dropped(self.dense("article.inward", self.frozen[rows]).relu())
        return self.frozen[rows] + self.dense("article.outward", hidden)


class LateFusion(DocVec):
    def user(self, clicked, mask, requests):
        return (clicked * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def click_loss(self, scores):
        if self.config.loss == "softmax":
            return super().click_loss(scores)
        likeness = torch.exp((scores - scores.max(1, keepdim=True).values) / self.config.temperature)
        return -torch.log(likeness[:, 0] / likeness.sum(1)).mean()


class PLMNR(OverPretrained):
    def __init__(self, model, articles):
        super().__init__(model, articles)
        limits = {"padding": "max_length", "truncation": True, "max_length": self.config.tokens}
        self.batch = self.tokenizer(self.described, return_tensors="pt", **limits)
        self.tuned, first = {}, self.encoder.config.num_hidden_layers - self.config.tuned_layers
        for name, weight in self.weights.items():
            if name.startswith("states.encoder.layers."):
                number, rest = name.removeprefix("states.encoder.layers.").split(".", 1)
                self.tuned[f"encoder.layer.{first + int(number)}.{rest}"] = weight

    def article(self, rows):
        given = (self.batch.input_ids[rows], self.batch.attention_mask[rows])
        states = torch.func.functional_call(self.encoder, self.tuned, given).last_hidden_state
        return self.pooled("article.pool", states, given[1] > 0)


class MINER(PLMNR):
    def __init__(self, model, articles):
        super().__init__(model, articles)
        names = sorted(set(categories := articles.category.to_pylist()))
        self.category_vectors = self.mean_state(names)[[names.index(name) for name in categories]]

    def article(self, rows):
        return self.dense("article.project", super().article(rows))

    def match(self, clicked, mask, shown, slots):
        read = self.category_vectors[slots.history] * (slots.history >= 0)[..., None]
        bias = self.config.category_weight * torch.einsum("nid,ncd->nci", read, self.category_vectors[slots.shown])
        logits = self.projected("user.codes", torch.tanh(self.projected("user.project", clicked))).mT
        weights = masked_softmax(logits[:, None] + bias[:, :, None], mask[:, None, None])
        self.interests = torch.einsum("ncki,nid->nckd", weights, clicked)
        keys = functional.gelu(self.projected("scorer.project", self.interests))
        chosen = torch.einsum("nckd,ncd->nck", keys, shown).softmax(2)
        return (chosen * torch.einsum("nckd,ncd->nck", self.interests, shown)).sum(2)

    def extra_loss(self, vectors, rows):
        units = functional.normalize(self.interests, dim=3)
        different = ~torch.eye(units.shape[2], dtype=torch.bool)
        return self.config.disagreement * (units @ units.mT)[..., different].mean()


EVERY_PLAIN = PLAIN | {
    "npa": NPA,
    "fastformer": Fastformer,
    "caum": CAUM,
    "miner": MINER,
    "plm-nr": PLMNR,
    "docvec": DocVec,
    "late-fusion": LateFusion,
    "pp-rec": PPRec,
}
