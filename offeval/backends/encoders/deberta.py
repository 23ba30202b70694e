"""A DeBERTa classifier's arithmetic, less what cannot reach its answer. It is only ever traced, for the export.

The library scores every token against all 512 relative positions, and takes every token through the last layer. A
short pair has few distances, and the classifier reads only the first token.
"""

from typing import Any

import torch
from torch import Tensor


def is_deberta(classifier: Any) -> bool:
    """Whether this is the variety, DeBERTa-v3's, that `logits` computes."""
    config = classifier.config
    return bool(
        config.model_type == "deberta-v2"
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and classifier.deberta.encoder.conv is None
    )


def logits(classifier: Any, attention_mask: Tensor, **tokens: Tensor) -> Tensor:
    encoder = classifier.deberta.encoder
    hidden = classifier.deberta.embeddings(**tokens)
    table = encoder.get_rel_embedding()
    # For each two tokens, the row of the table that stands for their distance.
    rows = (encoder.get_rel_pos(hidden)[0] + len(table) // 2).clamp(0, len(table) - 1)
    used = torch.arange(rows.min(), rows.max() + 1)
    rows = rows - rows.min()
    padding = (1.0 - attention_mask[:, None, None, :].float()) * torch.finfo(torch.float32).min
    for layer in encoder.layer:
        asking, own_rows = (hidden[:, :1], rows[:1]) if layer is encoder.layer[-1] else (hidden, rows)
        context = _attend(layer.attention.self, asking, hidden, table, used, own_rows, padding)
        hidden = layer.attention.output(context, asking)
        hidden = layer.output(layer.intermediate(hidden), hidden)
    scores: Tensor = classifier.classifier(classifier.pooler(hidden))
    return scores


def _attend(
    attention: Any, asking: Tensor, hidden: Tensor, table: Tensor, used: Tensor, rows: Tensor, padding: Tensor
) -> Tensor:
    heads, size = attention.num_attention_heads, attention.attention_head_size

    def by_head(vectors: Tensor) -> Tensor:
        return vectors.view(vectors.size(0), -1, heads, size).transpose(1, 2)

    def against_distances(vectors: Tensor, projection: torch.nn.Module, own_rows: Tensor) -> Tensor:
        distances: Tensor = projection(table).view(-1, heads, size)  # a constant, which the export works out once
        scores = vectors @ distances.index_select(0, used).permute(1, 2, 0)
        return scores.gather(-1, own_rows.expand(vectors.size(0), heads, -1, -1))

    queries, keys = by_head(attention.query_proj(asking)), by_head(attention.key_proj(hidden))
    scores = (
        queries @ keys.transpose(2, 3)
        + against_distances(queries, attention.key_proj, rows)
        + against_distances(keys, attention.query_proj, rows.t()).transpose(2, 3)
    )
    weights = (scores * (3 * size) ** -0.5 + padding).softmax(-1)
    context: Tensor = weights @ by_head(attention.value_proj(hidden))
    return context.transpose(1, 2).reshape(asking.size(0), -1, heads * size)
