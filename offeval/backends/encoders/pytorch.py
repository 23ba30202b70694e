"""The defining path: an encoder run by sentence-transformers, on any device."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from sentence_transformers import CrossEncoder, SentenceTransformer
from tokenizers import Encoding, Tokenizer

from offeval.backends.encoders.base import Encoder, Input, Task

_CPU_BATCH_TOKENS = 2048
_GPU_BATCH_TOKENS = 32768
_MAX_WINDOW = 8192


class TorchEncoder(Encoder):
    def __init__(self, folder: Path, task: Task, device: str, **model_options: Any) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.task = task
        loader = SentenceTransformer if task == "embedder" else CrossEncoder
        self.model = loader(
            str(folder), device=device, local_files_only=True, model_kwargs={"dtype": torch.float32, **model_options}
        )
        self.label_order = _label_order(self.model.config.id2label) if task == "contradiction" else []
        # A copy, because the library turns truncation on in its own at every call.
        defining = getattr(self.model.tokenizer, "backend_tokenizer", self.model.tokenizer)
        tokenizer = Tokenizer.from_str(defining.to_str())
        prompt = self.model.prompts.get(self.model.default_prompt_name) or ""
        prompt_tokens = len(tokenizer.encode(prompt, add_special_tokens=False)) if prompt else 0
        super().__init__(
            tokenizer,
            window=int(min(self.model.max_seq_length or _MAX_WINDOW, _MAX_WINDOW)) - prompt_tokens,
            device=device,
            batch_tokens=_CPU_BATCH_TOKENS if device == "cpu" else _GPU_BATCH_TOKENS,
        )

    def _forward(self, items: list[Input], encodings: list[Encoding]) -> NDArray[np.float32]:
        options = {"batch_size": len(items), "show_progress_bar": False}
        if self.task == "embedder":
            return np.asarray(self.model.encode(items, **options), np.float32)
        logits = self.model.predict(items, activation_fn=torch.nn.Identity(), **options)
        return np.asarray(logits, np.float32)[:, self.label_order]


def _label_order(labels: dict[int, str]) -> list[int]:
    """Models number their labels differently; ours are contradiction, entailment, neutral."""
    positions = {name.lower(): index for index, name in labels.items()}
    return [positions["contradiction"], positions["entailment"], positions["neutral"]]
