"""Low-rank adapters (LoRA): how one is attached to a network for training, saved, and merged into the weights."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn

_SCALE = 2.0


class _Adapted(nn.Module):
    def __init__(self, linear: nn.Linear, rank: int) -> None:
        super().__init__()
        self.linear = linear
        bound = linear.in_features**-0.5
        self.lora_a = nn.Parameter(torch.empty(rank, linear.in_features).uniform_(-bound, bound))
        self.lora_b = nn.Parameter(torch.zeros(linear.out_features, rank))

    @property
    def weight(self) -> Tensor:
        """T5 asks its layers for their precision."""
        return self.linear.weight

    def forward(self, inputs: Tensor) -> Tensor:
        flat = inputs.reshape(-1, inputs.size(-1))
        down, up = self.lora_a.to(flat.dtype), self.lora_b.to(flat.dtype)
        outputs = torch.addmm(self.linear(flat), flat @ down.t(), up.t(), alpha=_SCALE)
        return outputs.view(*inputs.shape[:-1], -1)


def attach(network: nn.Module, pattern: str, rank: int) -> None:
    """To every linear layer whose name matches."""
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Linear) and re.search(pattern, name):
            network.set_submodule(name, _Adapted(layer, rank))


def learnt(network: nn.Module) -> dict[str, Tensor]:
    """All that training changes, in half precision, and scaled so that a layer's change is `lora_b @ lora_a`."""
    trained = ((name, weights.detach().cpu()) for name, weights in network.named_parameters() if weights.requires_grad)
    return {name: (weights * _SCALE if name.endswith("lora_b") else weights).half() for name, weights in trained}


def restore(network: nn.Module, adapter: Mapping[str, Tensor]) -> None:
    """The reverse of `learnt`. Raises ValueError if the adapter was made for other layers or another rank."""
    trained = {name: weights for name, weights in network.named_parameters() if weights.requires_grad}
    if {name: each.shape for name, each in trained.items()} != {name: each.shape for name, each in adapter.items()}:
        raise ValueError("its adapter has other layers, or another rank")
    for name, weights in trained.items():
        weights.data.copy_(adapter[name].float() / (_SCALE if name.endswith("lora_b") else 1))


def merge(name: str, weights: Tensor, adapter: Mapping[str, Tensor]) -> None:
    layer = name.removesuffix(".weight")
    if f"{layer}.lora_a" in adapter:
        weights.addmm_(adapter[f"{layer}.lora_b"].float(), adapter[f"{layer}.lora_a"].float())
    elif name in adapter:
        weights.copy_(adapter[name])
