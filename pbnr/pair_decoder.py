"""The part of cached PBNR that runs for each pair."""

from itertools import product

import torch
from torch import Tensor, nn

from pbnr.backbones.t5 import Decoder, Shape
from pbnr.settings import WANTS

REQUESTS = ("none", "diverse", "similar")
NOTES = [
    f"{WANTS.get(want, '')}The candidate is {topics}{popular}."
    for want, topics, popular in product(REQUESTS, ("personal", "diverse"), ("", " and popular"))
]


class PairDecoder(nn.Module):
    """The decoder starts from the candidate and a note, and attends to the note and the clicks."""

    tokens: Tensor
    """The start token's embedding, and the output vector of "yes" minus that of "no"."""
    centre: Tensor
    notes: Tensor
    projection: Tensor
    """From centred vectors to the space in which they are compared."""

    def __init__(self, shape: Shape, layers: int, dropout: float) -> None:
        super().__init__()
        self.shape = shape
        self.decoder = Decoder(shape, dropout, min(layers, shape.decoder_layers), cross=True)
        # The weights of the answer and the similarity, and a bias. Untrained, the answer is noise, so it starts low.
        self.mix = nn.Parameter(torch.tensor([0.1, 1.0, 0.0]))
        for name, rows in (("tokens", 2), ("centre", 1), ("notes", len(NOTES)), ("projection", shape.size)):
            self.register_buffer(name, torch.zeros(rows, shape.size))

    def forward(self, candidates: Tensor, notes: Tensor, clicks: Tensor, mask: Tensor) -> Tensor:
        (start, answer), note = self.tokens, self.notes[notes][:, None]
        # Unit vectors are brought to the lengths of T5's own embeddings and encoder states.
        inputs = start + (candidates[:, None] + note) * start.norm()
        memory = torch.cat([note, clicks], 1) * self.shape.size**0.5 / 5
        states = self.decoder(inputs, memory, nn.functional.pad(mask, (1, 0), value=True))
        return (states[:, 0].float() * answer).sum(1) * self.shape.output_scale
