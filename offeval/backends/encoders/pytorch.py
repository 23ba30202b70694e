"""The defining path: an encoder run by torch, on any device."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from offeval.backends.encoders import TOKENIZER_FILE, VERIFIER_WINDOW
from offeval.backends.encoders.base import Encoder, EncoderRole, Input, Outputs, Tokens, padded
from offeval.backends.encoders.deberta import SpanNetwork
from offeval.backends.encoders.half import SAMPLE_SIZE, inaccuracy

_CPU_BATCH_TOKENS = 2048
_GPU_BATCH_TOKENS = 32768
_READ_AHEAD = 512
_MAX_WINDOW = 8192
# torch.OutOfMemoryError covers only torch's own allocator on CUDA, not cuBLAS, Apple's GPU or the CPU.
_OUT_OF_MEMORY = re.compile("out of memory|ALLOC_FAILED|can't allocate memory")


class TorchEncoder(Encoder):
    task: EncoderRole

    def __init__(self, tokenizer: Tokenizer, device: str, *, half: bool, window: int, padding_id: int) -> None:
        """The weights stay in full precision even with `half`, so that they can check its answers."""
        self._device = device
        self._may_use_half = half
        batch_tokens = _CPU_BATCH_TOKENS if device == "cpu" else _GPU_BATCH_TOKENS
        super().__init__(
            tokenizer, window=window, padding_id=padding_id, batch_tokens=batch_tokens, read_ahead=_READ_AHEAD
        )

    def run(self, items: Sequence[Input]) -> Outputs:
        """In half precision until that once fails its check. Then the whole call is done again, as are all after it."""
        if self._may_use_half and len(items) > SAMPLE_SIZE:
            try:
                with torch.autocast(self._device, torch.float16):
                    rows = super().run(items)
                fault = inaccuracy(self.task, items, rows, super().run)
            except RuntimeError as error:
                fault = f"failed ({str(error).partition(chr(10))[0]})"
            if fault is None:
                self.precision = "fp16"
                return rows
            self._may_use_half = False
            self.notices.append(f"goes on in full precision, because half precision {fault}")
        return super().run(items)

    def _forward(self, items: list[Input], encodings: list[Encoding | Tokens]) -> NDArray[np.float32]:
        try:
            with torch.inference_mode():
                return self._outputs(items, encodings).float().cpu().numpy()
        except RuntimeError as error:
            if not _OUT_OF_MEMORY.search(str(error)):
                raise
        # Only once the handler has ended is the failed batch let go.
        if self._device == "cuda":
            torch.cuda.empty_cache()
        raise MemoryError

    @abstractmethod
    def _outputs(self, items: list[Input], encodings: list[Encoding | Tokens]) -> torch.Tensor: ...

    def _tensors(self, encodings: list[Encoding | Tokens]) -> dict[str, torch.Tensor]:
        return {name: torch.from_numpy(a).to(self._device) for name, a in padded(encodings, self.padding_id).items()}


class TorchVerifier(TorchEncoder):
    task = "verifier"

    def __init__(self, folder: Path, device: str, *, half: bool = False, network: SpanNetwork | None = None) -> None:
        """`network` stands in for the folder's own, as one that is being trained does."""
        self.model = network or SpanNetwork.trained(folder).to(device)
        tokenizer, padding_id = Tokenizer.from_file(str(folder / TOKENIZER_FILE)), self.model.base.config.pad_token_id
        super().__init__(tokenizer, device, half=half, window=VERIFIER_WINDOW, padding_id=padding_id)

    def _outputs(self, items: list[Input], encodings: list[Encoding | Tokens]) -> torch.Tensor:
        outputs: torch.Tensor = self.model(**self._tensors(encodings))
        return outputs


class TorchEmbedder(TorchEncoder):
    """As sentence-transformers defines it."""

    task = "embedder"

    def __init__(self, folder: Path, device: str, *, half: bool = False, **model_options: Any) -> None:
        from sentence_transformers import SentenceTransformer

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.model = SentenceTransformer(
            str(folder), device=device, local_files_only=True, model_kwargs={"dtype": torch.float32, **model_options}
        ).eval()
        # A copy, because the library turns truncation on in its own at every call.
        defining = getattr(self.model.tokenizer, "backend_tokenizer", self.model.tokenizer)
        tokenizer = Tokenizer.from_str(defining.to_str())
        prompt = self.model.prompts.get(self.model.default_prompt_name) or ""
        prompt_tokens = len(tokenizer.encode(prompt, add_special_tokens=False)) if prompt else 0
        window = int(min(self.model.max_seq_length or _MAX_WINDOW, _MAX_WINDOW)) - prompt_tokens
        padding_id = getattr(self.model.tokenizer, "pad_token_id", None) or 0
        super().__init__(tokenizer, device, half=half, window=window, padding_id=padding_id)
        self._input_names = self._plain_input_names()

    def by_library(self, items: list[Input]) -> torch.Tensor:
        """As the library's own call gives it, which tokenises for itself."""
        vectors: torch.Tensor = self.model.encode(
            items, batch_size=len(items), show_progress_bar=False, convert_to_tensor=True
        )
        return vectors

    def _outputs(self, items: list[Input], encodings: list[Encoding | Tokens]) -> torch.Tensor:
        if not self._input_names:
            return self.by_library(items)
        tensors = self._tensors(encodings)
        vectors: torch.Tensor = self.model({name: tensors[name] for name in self._input_names})["sentence_embedding"]
        return vectors

    def _plain_input_names(self) -> list[str]:
        """The model's inputs, if our tokens are just what the library would give it; a prompt or template is not."""
        probes = self.probes(self.task)
        if not probes or self.model.default_prompt_name or getattr(self.model, "truncate_dim", None):
            return []
        ours, theirs = padded(self._tokenize(probes), self.padding_id), dict(self.model.preprocess(probes))
        if theirs.pop("modality", "text") != "text":
            return []
        same = all(name in ours and np.array_equal(ours[name], tensor) for name, tensor in theirs.items())
        return list(theirs) if same else []


def load_encoder(folder: Path, task: EncoderRole, device: str, *, half: bool = False) -> TorchEncoder:
    return (TorchEmbedder if task == "embedder" else TorchVerifier)(folder, device, half=half)
