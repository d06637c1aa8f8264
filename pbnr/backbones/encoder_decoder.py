"""Any sequence-to-sequence model, such as BART."""

import numpy as np
from torch import Tensor, nn

from bench.data.ragged import Ragged
from pbnr.backbones.borrowed import Borrowed, deepest_list


class EncoderDecoder(Borrowed):
    def vocabulary_logits(self, prompts: Ragged, said: np.ndarray) -> Tensor:
        width, generation = int(prompts.lengths.max()), self.model.generation_config
        start = generation.decoder_start_token_id
        answers = np.insert(said, 0, generation.bos_token_id if start is None else start, axis=1)
        return self.forward(
            np.arange(answers.size).reshape(answers.shape),
            input_ids=self.tensor(prompts.padded(width, generation.pad_token_id or 0)),
            attention_mask=self.tensor((np.arange(width) < prompts.lengths[:, None]).astype(int)),
            decoder_input_ids=self.tensor(answers),
        )

    def stacks(self) -> list[list[nn.Module]]:
        return [deepest_list(self.model.get_encoder()), deepest_list(self.model.get_decoder())]
