"""The defining path: an encoder run by sentence-transformers, on any device."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from sentence_transformers import CrossEncoder, SentenceTransformer
from tokenizers import Encoding, Tokenizer

from offeval.backends.encoders.base import Encoder, Input, Rows, Task
from offeval.backends.encoders.half import SAMPLE_SIZE, objection

_CPU_BATCH_TOKENS = 2048
_GPU_BATCH_TOKENS = 32768
_READ_AHEAD = 512
_MAX_WINDOW = 8192
# torch.OutOfMemoryError covers only torch's own allocator on CUDA, not cuBLAS, Apple's GPU or the CPU.
_OUT_OF_MEMORY = re.compile("out of memory|ALLOC_FAILED|can't allocate memory")


class TorchEncoder(Encoder):
    def __init__(self, folder: Path, task: Task, device: str, *, half: bool = False, **model_options: Any) -> None:
        """The weights stay in full precision even with `half`, so that they can check its answers."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.task = task
        self._device = device
        self._may_use_half = half
        loader = SentenceTransformer if task == "embedder" else CrossEncoder
        self.model = loader(
            str(folder), device=device, local_files_only=True, model_kwargs={"dtype": torch.float32, **model_options}
        ).eval()
        self.label_order = _label_order(self.model.config.id2label) if task == "contradiction" else []
        # A copy, because the library turns truncation on in its own at every call.
        defining = getattr(self.model.tokenizer, "backend_tokenizer", self.model.tokenizer)
        tokenizer = Tokenizer.from_str(defining.to_str())
        prompt = self.model.prompts.get(self.model.default_prompt_name) or ""
        prompt_tokens = len(tokenizer.encode(prompt, add_special_tokens=False)) if prompt else 0
        super().__init__(
            tokenizer,
            window=int(min(self.model.max_seq_length or _MAX_WINDOW, _MAX_WINDOW)) - prompt_tokens,
            padding_id=getattr(self.model.tokenizer, "pad_token_id", None) or 0,
            batch_tokens=_CPU_BATCH_TOKENS if device == "cpu" else _GPU_BATCH_TOKENS,
            read_ahead=_READ_AHEAD,
        )
        self._input_names = self._plain_input_names()

    def run(self, items: Sequence[Input]) -> Rows:
        """In half precision until that once fails its check. Then the whole call is done again, as are all after it."""
        if self._may_use_half and len(items) > SAMPLE_SIZE:
            try:
                with torch.autocast(self._device, torch.float16):
                    rows = super().run(items)
                fault = objection(self.task, items, rows, super().run)
            except RuntimeError as error:
                fault = f"failed ({str(error).partition(chr(10))[0]})"
            if fault is None:
                self.precision = "fp16"
                return rows
            self._may_use_half = False
            self.notices.append(f"goes on in full precision, because half precision {fault}")
        return super().run(items)

    def by_library(self, items: list[Input]) -> NDArray[np.float32]:
        """As the library's own call gives it, which tokenises for itself."""
        options = {"batch_size": len(items), "show_progress_bar": False, "convert_to_tensor": True}
        if self.task == "embedder":
            return self._rows(self.model.encode(items, **options))
        return self._rows(self.model.predict(items, activation_fn=torch.nn.Identity(), **options))

    def _forward(self, items: list[Input], encodings: list[Encoding]) -> NDArray[np.float32]:
        try:
            return self._from_tokens(encodings) if self._input_names else self.by_library(items)
        except RuntimeError as error:
            if not _OUT_OF_MEMORY.search(str(error)):
                raise
        # Only once the handler has ended is the failed batch let go.
        if self._device == "cuda":
            torch.cuda.empty_cache()
        raise MemoryError

    def _from_tokens(self, encodings: list[Encoding]) -> NDArray[np.float32]:
        arrays = self._padded(encodings)
        inputs = {name: torch.from_numpy(arrays[name]).to(self._device) for name in self._input_names}
        with torch.inference_mode():
            return self._rows(self.model(inputs)["sentence_embedding" if self.task == "embedder" else "scores"])

    def _rows(self, outputs: torch.Tensor) -> NDArray[np.float32]:
        rows = outputs.float().cpu().numpy()
        return rows[:, self.label_order] if self.label_order else rows

    def _plain_input_names(self) -> list[str]:
        """The model's inputs, if our tokens are just what the library would give it; a prompt or template is not."""
        probes = self.probes(self.task)
        if not probes or self.model.default_prompt_name or getattr(self.model, "truncate_dim", None):
            return []
        ours, theirs = self._padded(self._tokenize(probes)), dict(self.model.preprocess(probes))
        if theirs.pop("modality", "text") != "text":
            return []
        same = all(name in ours and np.array_equal(ours[name], tensor) for name, tensor in theirs.items())
        return list(theirs) if same else []


def _label_order(labels: dict[int, str]) -> list[int]:
    """Models number their labels differently; ours are contradiction, entailment, neutral."""
    positions = {name.lower(): index for index, name in labels.items()}
    return [positions["contradiction"], positions["entailment"], positions["neutral"]]
