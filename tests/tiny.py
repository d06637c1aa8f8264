"""Tiny random stand-ins for pretrained models, over the simulation's words."""

import re

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    BertConfig,
    BertModel,
    PreTrainedTokenizerFast,
    T5Config,
    T5ForConditionalGeneration,
)

from bench.data import headlines

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_PROMPT_WORDS = (
    "yes no the user read will likes now wants more diverse similar topics personal popular nothing : , . ? ( )"
)


def _save(model, folder):
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(_words())}, "<unk>"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>").save_pretrained(folder)
    model.save_pretrained(folder)
    return folder


def _words():
    found = re.findall("[a-z]+", f"{headlines.TOPICS} {headlines.VERBS}".lower())
    return list(dict.fromkeys(["<pad>", "</s>", "<unk>", *_PROMPT_WORDS.split(), *found]))


def write_bert(folder, **other_sizes):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    return _save(BertModel(BertConfig(vocab_size=len(_words()), **sizes | other_sizes)), folder)


def write_encoder(folder, kind):
    """Three layers of any architecture, without dropout."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    dropouts = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    return _save(
        AutoModel.from_config(AutoConfig.for_model(kind, vocab_size=len(_words()), **sizes, **dropouts)), folder
    )


def write_t5(folder, flan=False, **other_sizes):
    torch.manual_seed(0)
    kind = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if flan else {}
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 3} | other_sizes
    model = T5ForConditionalGeneration(T5Config(vocab_size=len(_words()), decoder_start_token_id=0, **sizes, **kind))
    if flan:
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight) / 4)
    return _save(model, folder)


_CHAT = (
    "{% for message in messages %}( user ) {{ message.content }} ) {% endfor %}{{ '{' }} {{ strftime_now('%Y') }} ( "
)
_SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
_GROUPED = _SIZES | {"num_key_value_heads": 2, "intermediate_size": 48, "head_dim": 8, "initializer_range": 0.2}
LANGUAGE_MODELS = {
    "llama": _GROUPED,
    "qwen3": _GROUPED,
    "mistral": _GROUPED | {"sliding_window": 6},
    "gpt2": _SIZES | {"initializer_range": 0.2},
    "bloom": _SIZES | {"initializer_range": 0.2},
    "lfm2": _GROUPED | {"full_attn_idxs": [1]},
    "mt5": {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_decoder_layers": 2, "num_heads": 3},
    "bart": {"d_model": 32, "encoder_layers": 2, "decoder_layers": 2, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48},
}


def write_language_model(folder, kind):
    """The Llama has a chat template."""
    torch.manual_seed(0)
    special = {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 0}
    config = AutoConfig.for_model(kind, vocab_size=len(_words()), **special, **LANGUAGE_MODELS[kind])
    _save((AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM).from_config(config), folder)
    if kind == "llama":
        (folder / "chat_template.jinja").write_text(_CHAT)
    return str(folder)


def write_byte_reader(folder, is_encoder):
    """With a real tokenizer that reads bytes, and so tells apart every spelling of an accent or a space."""
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    config = AutoConfig.for_model("bert" if is_encoder else "llama", vocab_size=len(tokenizer), **_GROUPED)
    (AutoModel if is_encoder else AutoModelForCausalLM).from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
