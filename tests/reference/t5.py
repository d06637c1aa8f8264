"""PBNR as it is usually written: transformers' own model, padded batches, constrained generation."""

import torch
from transformers import AutoTokenizer, T5ForConditionalGeneration


class PlainT5:
    def __init__(self, name):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = T5ForConditionalGeneration.from_pretrained(name, dtype=torch.float32)
        self.yes, self.no = (self.tokenizer(word).input_ids for word in ("yes", "no"))

    def _inputs(self, prompts):
        batch = self.tokenizer(prompts, padding=True, return_tensors="pt")
        return {"input_ids": batch.input_ids, "attention_mask": batch.attention_mask}

    def p_yes(self, prompts, batch=32):
        def allowed(_, so_far):
            return [self.yes[0], self.no[0]] if len(so_far) == 1 else [self.yes[1]]

        self.model.eval()
        chances = []
        for start in range(0, len(prompts), batch):
            output = self.model.generate(
                **self._inputs(prompts[start : start + batch]),
                prefix_allowed_tokens_fn=allowed,
                max_new_tokens=2,
                output_scores=True,
                return_dict_in_generate=True,
            )
            chances.append(output.scores[0].softmax(-1)[:, self.yes[0]])
        return torch.cat(chances).numpy()

    def loss(self, clicked, skipped, weight):
        """One prompt for each side of each pair."""
        labels = torch.tensor([self.yes] * len(clicked) + [self.no] * len(skipped))
        output = self.model(**self._inputs(clicked + skipped), labels=labels)
        liked, disliked = output.logits[:, 0, [self.yes[0], self.no[0]]].softmax(-1)[:, 0].chunk(2)
        return (1 - weight) * output.loss - weight * torch.sigmoid(liked - disliked).log().mean()


def pairs_of(prompts, negatives):
    """From each click's prompt followed by its non-clicks' prompts, to the two sides of the pairs."""
    size = negatives + 1
    skipped = [at for at in range(len(prompts)) if at % size]
    return [prompts[at - at % size] for at in skipped], [prompts[at] for at in skipped]
