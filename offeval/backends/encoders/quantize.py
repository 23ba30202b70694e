"""Layers that multiply in 8-bit integers once they are exported, which takes a fraction of the time and memory.

ONNX Runtime's own quantiser gives one scale to a whole batch, so that an answer depends on its neighbours and a few
huge channels drown the rest. Here each token has its own scale, and those channels stay in full precision.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_EXACT_CHANNELS = 16
_LEVELS = 127


def quantize(network: nn.Module, run_examples: Callable[[], object]) -> None:
    """Replaces each linear layer. The examples show which channels are huge: any text does, as they are the model's."""
    peaks: dict[nn.Module, Tensor] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        # A sum of fourth powers is decided by the largest values.
        peaks[layer] = peaks.get(layer, 0) + inputs[0].flatten(0, -2).pow(4).sum(0)

    layers = {name: layer for name, layer in network.named_modules() if isinstance(layer, nn.Linear)}
    for layer in layers.values():
        layer.register_forward_pre_hook(watch)
    run_examples()
    while layers:  # one at a time, so that each layer's own weights are let go
        name, layer = layers.popitem()
        network.set_submodule(name, _IntegerLinear(layer, peaks.pop(layer)))


class _IntegerLinear(nn.Module):
    """It is only ever traced: torch does not do its arithmetic."""

    def __init__(self, linear: nn.Linear, peaks: Tensor) -> None:
        super().__init__()
        channels = peaks.topk(_EXACT_CHANNELS).indices.sort().values
        is_ordinary = torch.ones_like(peaks).index_fill(0, channels, 0)
        weights = linear.weight.detach().t()
        ordinary = weights * is_ordinary[:, None]
        # AVX2 adds each two neighbouring products in 16 bits, so their weights together must fit a byte as well.
        reach = torch.maximum(ordinary.abs().amax(0), (ordinary[0::2] + ordinary[1::2]).abs().amax(0))
        steps = torch.where(reach > 0, reach, 1) / _LEVELS
        self.channels = nn.Buffer(channels)
        self.is_ordinary = nn.Buffer(is_ordinary)
        self.exact = nn.Buffer(weights[channels].contiguous())
        self.integers = nn.Buffer((ordinary / steps).round().to(torch.int8).contiguous())
        self.steps = nn.Buffer(steps)
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        ordinary = inputs * self.is_ordinary
        scale = ordinary.abs().amax(-1, keepdim=True).clamp(min=1e-9)
        rough: Tensor = _IntegerProduct.apply(ordinary / scale, self.integers, self.steps)  # type: ignore[no-untyped-call]
        return rough * scale + (inputs.index_select(-1, self.channels) @ self.exact + self.bias)


class _IntegerProduct(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, inputs: Tensor, integers: Tensor, steps: Tensor) -> Tensor:
        return inputs.new_zeros(*inputs.shape[:-1], len(steps))

    @staticmethod
    def symbolic(graph: Any, inputs: Any, integers: Any, steps: Any) -> Any:
        step = graph.op("Constant", value_t=torch.tensor(1 / _LEVELS))
        zero = graph.op("Constant", value_t=torch.tensor(_LEVELS + 1, dtype=torch.uint8))
        rounded = graph.op("QuantizeLinear", inputs, step, zero)
        product = graph.op("com.microsoft::MatMulIntegerToFloat", rounded, integers, step, steps, zero)
        return product.setType(inputs.type().with_sizes([None, None, steps.type().sizes()[0]]))
