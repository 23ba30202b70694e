"""The verifier's network: a DeBERTa-v3 inference model, and a head that reads each span of its input.

The library scores every token against all 512 relative positions, which it projects anew for each batch. Here they
are projected once, and a text meets only the distances that it has.
"""

from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from offeval.backends.adapters import merge
from offeval.backends.encoders import ADAPTER_FILE, POINTER_SIZE, SPAN_SCORES

# By the last layers every token has come to say much the same. Earlier, a span still says what it is about.
_MIDDLE = 2 / 3


class SpanNetwork(nn.Module):
    """For each span: `SPAN_SCORES` logits, then a vector that is near those of the spans which say the same."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.base = transformers.DebertaV2ForSequenceClassification.from_pretrained(
            folder, dtype="auto", local_files_only=True
        )
        self.base.requires_grad_(False)
        for name, weights in self.base.named_parameters():
            if "word_embeddings" not in name:  # a third of the weights, which are only looked up
                weights.data = weights.data.float()
        width = self.base.config.hidden_size
        self.scores = nn.Linear(3 * width, SPAN_SCORES)
        self.pointer = nn.Linear(width, POINTER_SIZE)
        encoder = self.base.deberta.encoder
        table = encoder.get_rel_embedding()
        for layer in encoder.layer:  # before any adapter changes the projections
            attention = layer.attention.self
            attention.register_buffer("position_keys", attention.key_proj(table), persistent=False)
            attention.register_buffer("position_queries", attention.query_proj(table), persistent=False)
        self.eval()

    @classmethod
    def trained(cls, folder: Path) -> "SpanNetwork":
        """With the adapter that lies beside the base model's weights."""
        network, adapter = cls(folder), load_file(folder / ADAPTER_FILE)
        for name, weights in network.named_parameters():
            merge(name, weights.requires_grad_(False), adapter)
        return network

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        """`token_type_ids` numbers the spans. Row n of the answer is about span n."""
        layers = self.base.deberta.encoder.layer
        embeddings = self.base.deberta.embeddings
        hidden = embeddings.LayerNorm(embeddings.word_embeddings(input_ids).to(embeddings.LayerNorm.weight.dtype))
        forward_rows, backward_rows = self._position_rows(input_ids)
        padding = (1 - attention_mask[:, None, None, :].to(hidden.dtype)) * -1e4
        middle = hidden
        for depth, layer in enumerate(layers, 1):
            context = _attend(layer.attention.self, hidden, forward_rows, backward_rows, padding)
            hidden = layer.attention.output(context, hidden)
            hidden = layer.output(layer.intermediate(hidden), hidden)
            middle = hidden if depth == round(len(layers) * _MIDDLE) else middle

        numbers = torch.arange(token_type_ids.max() + 1, device=input_ids.device)  # type: ignore[call-overload]
        members = (token_type_ids[:, None, :] == numbers[None, :, None]).float() * attention_mask[:, None, :]
        shares = members / members.sum(-1, keepdim=True).clamp(min=1)
        middle = shares @ middle.float()
        spans = functional.gelu(self.base.pooler.dense(shares @ hidden.float()))
        whole = functional.gelu(self.base.pooler.dense(hidden[:, :1].float())).expand_as(spans)
        return torch.cat([self.scores(torch.cat([spans, whole, middle], -1)), self.pointer(middle)], -1)

    def _position_rows(self, input_ids: Tensor) -> tuple[Tensor, Tensor]:
        """The rows of the table of positions for the distances from -n to n - 1, and for their opposites."""
        config, length = self.base.config, input_ids.size(1)
        distances = torch.arange(-length, length, device=input_ids.device)
        # Near distances have a row each. Further ones share, on a logarithmic scale.
        near = config.position_buckets // 2
        reach = torch.log(torch.tensor((config.max_position_embeddings - 1) / near))
        far = torch.ceil(torch.log(distances.abs().clamp(min=near) / near) / reach * (near - 1)).long() + near
        buckets = torch.where(distances.abs() <= near, distances, far * distances.sign())
        middle = config.position_buckets
        return (middle - buckets).clamp(0, 2 * middle - 1), (middle + buckets).clamp(0, 2 * middle - 1)


def _attend(attention: Any, hidden: Tensor, forward_rows: Tensor, backward_rows: Tensor, padding: Tensor) -> Tensor:
    heads, size = attention.num_attention_heads, attention.attention_head_size
    batch, length = hidden.size(0), hidden.size(1)

    def by_head(vectors: Tensor) -> Tensor:
        return vectors.view(batch, -1, heads, size).permute(2, 0, 1, 3).contiguous()

    def against_distances(vectors: Tensor, table: Tensor, rows: Tensor) -> Tensor:
        scores = vectors.view(heads, -1, size) @ table.index_select(0, rows).view(-1, heads, size).permute(1, 2, 0)
        # Read with rows that are one shorter, each row slides by one, and column j of row i is the distance j - i.
        sliding = scores.view(heads, batch, -1)[:, :, length:]
        return sliding.view(heads, batch, length, -1)[:, :, :, :length]

    scale = (3 * size) ** -0.5
    queries, keys = by_head(attention.query_proj(hidden)) * scale, by_head(attention.key_proj(hidden))
    scores = (
        queries @ keys.transpose(2, 3)
        + against_distances(queries, attention.position_keys, forward_rows)
        + against_distances(keys * scale, attention.position_queries, backward_rows).transpose(2, 3)
    )
    weights = (scores + padding.transpose(0, 1)).softmax(-1)
    context: Tensor = weights @ by_head(attention.value_proj(hidden))
    return context.permute(1, 2, 0, 3).reshape(batch, -1, heads * size)
