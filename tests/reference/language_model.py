"""Any language model as it is usually asked: transformers' own forward pass over padded batches of whole prompts."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer


class PlainLanguageModel:
    def __init__(self, name):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.is_causal = not AutoConfig.from_pretrained(name).is_encoder_decoder
        kind = AutoModelForCausalLM if self.is_causal else AutoModelForSeq2SeqLM
        self.model = kind.from_pretrained(name, dtype=torch.float32).eval()
        words = (" yes", " no") if self.is_causal and not self.tokenizer.chat_template else ("yes", "no")
        self.yes, self.no = (self.tokenizer(word, add_special_tokens=not self.is_causal).input_ids for word in words)

    def _causal(self, prompts):
        batch = self.tokenizer(prompts, padding=True, add_special_tokens=False, return_tensors="pt")
        last = batch.attention_mask.sum(1) - 1
        places, which = last.unique(return_inverse=True)
        inputs = {"input_ids": batch.input_ids, "attention_mask": batch.attention_mask, "use_cache": False}
        return self.model(**inputs, logits_to_keep=places).logits[torch.arange(len(last)), which][:, None]

    def _logits(self, prompts, labels):
        if self.is_causal:
            return self._causal(prompts)
        batch = self.tokenizer(prompts, padding=True, return_tensors="pt")
        return self.model(input_ids=batch.input_ids, attention_mask=batch.attention_mask, labels=labels).logits

    @torch.no_grad()
    def yes_minus_no(self, prompts, batch=32):
        scores = []
        for start in range(0, len(prompts), batch):
            part = prompts[start : start + batch]
            logits = self._logits(part, torch.tensor([self.yes] * len(part)))[:, 0]
            scores.append(logits[:, self.yes[0]] - logits[:, self.no[0]])
        return torch.cat(scores).numpy()

    def loss(self, clicked, skipped, weight):
        labels = torch.tensor([self.yes] * len(clicked) + [self.no] * len(skipped))
        logits = self._logits(clicked + skipped, labels)
        nll = torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
        liked, disliked = logits[:, 0, [self.yes[0], self.no[0]]].softmax(-1)[:, 0].chunk(2)
        return (1 - weight) * nll - weight * torch.sigmoid(liked - disliked).log().mean()
