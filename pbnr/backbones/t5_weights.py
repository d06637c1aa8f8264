"""Getting our T5: from transformers' weights, or from a stored fit."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor

from bench.errors import BenchError
from bench.files import read_json
from bench.text.pretrained import load_config, load_pretrained
from pbnr.backbones.protocol import MAX_TOKENS
from pbnr.backbones.t5 import T5, Shape


def is_t5(config: Any) -> bool:
    return config.model_type in ("t5", "mt5") and config.feed_forward_proj in ("relu", "gated-gelu")


def load_t5(name: str, dropout: float) -> tuple[T5, Tokenizer]:
    if not is_t5(config := load_config(name)):
        raise BenchError(f"This model needs a T5, Flan-T5 or mT5, and {name!r} is none. Exact PBNR takes others.")
    model, tokenizer = load_pretrained(name, "AutoModelForSeq2SeqLM")
    shape = Shape(
        vocabulary=config.vocab_size,
        size=config.d_model,
        heads=config.num_heads,
        head_size=config.d_kv,
        hidden=config.d_ff,
        encoder_layers=config.num_layers,
        decoder_layers=config.num_decoder_layers,
        buckets=config.relative_attention_num_buckets,
        gated=config.is_gated_act,
        tied=torch.equal(model.lm_head.weight, model.shared.weight),
        output_scale=config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1.0,
        epsilon=config.layer_norm_epsilon,
        start_token=config.decoder_start_token_id,
    )
    weights = {"embedding": model.shared.weight} | ({} if shape.tied else {"untied": model.lm_head.weight})
    for stack in ("encoder", "decoder"):
        weights |= {f"{stack}.{key}": value for key, value in _stack_weights(getattr(model, stack)).items()}
    network = T5(shape, dropout)
    network.load_state_dict(weights)
    return network, tokenizer


def store_outline(folder: Path, shape: Shape, tokenizer: Tokenizer) -> None:
    """All but the weights."""
    (folder / "tokenizer.json").write_text(tokenizer.to_str(), encoding="utf-8")
    (folder / "shape.json").write_text(json.dumps(asdict(shape)))


def has_outline(folder: Path) -> bool:
    return (folder / "shape.json").exists()


def stored_outline(folder: Path) -> tuple[Shape, Tokenizer]:
    return Shape(**read_json(folder / "shape.json")), Tokenizer.from_file(str(folder / "tokenizer.json"))


def _stack_weights(stack: Any) -> dict[str, Tensor]:
    first = stack.block[0].layer[0].SelfAttention
    buckets = first._relative_position_bucket(
        torch.arange(1 - MAX_TOKENS, MAX_TOKENS),
        bidirectional=not first.is_decoder,
        num_buckets=first.relative_attention_num_buckets,
        max_distance=first.relative_attention_max_distance,
    )
    weights = {"bias": first.relative_attention_bias.weight, "buckets": buckets}
    weights["norm.weight"] = stack.final_layer_norm.weight
    names = {"SelfAttention": "attention", "EncDecAttention": "cross", "DenseReluDense": "feed_forward"}
    for number, block in enumerate(stack.block):
        for layer in block.layer:
            ((ours, part),) = [
                (ours, getattr(layer, theirs)) for theirs, ours in names.items() if hasattr(layer, theirs)
            ]
            inward = [getattr(part, key).weight for key in ("q", "k", "v", "wi", "wi_0", "wi_1") if hasattr(part, key)]
            weights[f"{ours}.{number}.norm"] = layer.layer_norm.weight
            weights[f"{ours}.{number}.inward"] = torch.cat(inward)
            weights[f"{ours}.{number}.outward"] = (part.o if hasattr(part, "o") else part.wo).weight
    return weights
