"""Choosing the backbone that suits a pretrained model."""

from typing import Any

import torch

from bench.errors import BenchError
from bench.text.pretrained import fast_tokenizer, load_config, load_model, load_tokenizer
from pbnr.backbones.decoder_only import DecoderOnly
from pbnr.backbones.encoder_decoder import EncoderDecoder
from pbnr.backbones.fast_t5 import FastT5, answers_of
from pbnr.backbones.protocol import Backbone
from pbnr.backbones.t5_weights import is_t5, load_t5


def load_backbone(name: str, dropout: float, device: torch.device) -> Backbone:
    config = load_config(name)
    if is_t5(config):
        return FastT5(*load_t5(name, dropout), device)
    rates = {key: dropout for key, value in vars(config).items() if _is_dropout(key, value)}
    if config.is_encoder_decoder:
        model, tokenizer = load_model(name, "AutoModelForSeq2SeqLM", **rates), fast_tokenizer(load_tokenizer(name))
        return EncoderDecoder(model, tokenizer, answers_of(tokenizer), device)
    if getattr(config, "is_decoder", True) is False and _fills_masks(config):
        raise BenchError(f"{name!r} is an encoder, which cannot answer. It suits the setting `encoder` of plm-nr.")
    return DecoderOnly(load_model(name, "AutoModelForCausalLM", **rates), load_tokenizer(name), device)


def _is_dropout(key: str, value: Any) -> bool:
    return ("dropout" in key or key.endswith("pdrop")) and isinstance(value, float)


def _fills_masks(config: Any) -> bool:
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    return config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES
