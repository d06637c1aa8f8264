"""Counting, on a CPU, the operations that the host would send to a GPU."""

from contextlib import ExitStack
from unittest.mock import patch

import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

FUSED_ON_A_GPU = [(functional, name) for name in ("rms_norm", "dropout", "scaled_dot_product_attention")]
"""A CPU takes these apart, and `torch.gru` too. Each counts once forwards and once backwards."""


class OperationCount(TorchDispatchMode):
    """Views are left out, since they launch nothing."""

    total, paused = 0, False

    def __torch_dispatch__(self, operation, _types, given=(), named=None):
        self.total += not (self.paused or operation.is_view or "_unsafe_view" in str(operation))
        return operation(*given, **(named or {}))

    def _as_one(self, work):
        self.total, self.paused = self.total + 1, True
        try:
            return work()
        finally:
            self.paused = False

    def _fused(self, function):
        count = self

        class Fused(torch.autograd.Function):
            @staticmethod
            def forward(ctx, call, *tensors):
                ctx.inputs = [tensor.detach().requires_grad_() for tensor in tensors]
                with torch.enable_grad():
                    ctx.result = count._as_one(lambda: call(ctx.inputs))
                return ctx.result.detach()

            @staticmethod
            def backward(ctx, gradient):
                return None, *count._as_one(lambda: torch.autograd.grad(ctx.result, ctx.inputs, gradient))

        def fused(*given, **named):
            leaves, structure = torch.utils._pytree.tree_flatten(given)
            places = [at for at, leaf in enumerate(leaves) if getattr(leaf, "requires_grad", False)]

            def call(tensors):
                swapped = dict(enumerate(leaves)) | dict(zip(places, tensors, strict=True))
                return function(*structure.unflatten(list(swapped.values())), **named)

            return Fused.apply(call, *(leaves[at] for at in places))

        return fused

    def of(self, work):
        with ExitStack() as exits:
            for module, name in FUSED_ON_A_GPU:
                exits.enter_context(patch.object(module, name, self._fused(getattr(module, name))))
            gru = torch.gru
            last_state = self._fused(lambda *given: gru(*given)[1])
            exits.enter_context(patch("torch.gru", lambda *given: (None, last_state(*given))))
            with self:
                work()
        return self.total
