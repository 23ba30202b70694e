"""A loaded GGUF file: its weights, its vocabulary and its chat template."""

import ctypes
import re
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import llama_cpp as llama

from offeval.backends.llama.handles import owned_by
from offeval.backends.llama.template import ChatTemplate
from offeval.core.cases import Message
from offeval.core.errors import SetupError

_LOG_LEVEL_ERROR = 4
_ALL_LAYERS = 999
_recent_errors: deque[str] = deque(maxlen=3)


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _keep_errors(level: int, text: bytes, _: ctypes.c_void_p) -> None:
    if level == _LOG_LEVEL_ERROR:
        _recent_errors.append(text.decode(errors="replace").strip())


def last_error() -> str:
    """llama.cpp reports why a call failed only in its log."""
    cause = _recent_errors[0] if _recent_errors else "llama.cpp gave no reason"
    _recent_errors.clear()
    return cause


def offload_device() -> str | None:
    """The GPU that this build of llama.cpp can use on this machine, if any."""
    llama.llama_log_set(_keep_errors, ctypes.c_void_p())
    llama.llama_backend_init()
    if not llama.llama_supports_gpu_offload():
        return None
    backends = llama.llama_print_system_info().decode()
    if "CUDA" in backends:
        return "cuda"
    return "mps" if re.search("Metal|MTL", backends) else "gpu"


class GgufModel:
    def __init__(self, path: Path, *, use_gpu: bool = False) -> None:
        gpu = offload_device()
        self.path = path
        self.device = gpu if gpu and use_gpu else "cpu"
        parameters = llama.llama_model_default_params()
        parameters.n_gpu_layers = 0 if self.device == "cpu" else _ALL_LAYERS
        file = str(path).encode()
        handle = owned_by(self, lambda: llama.llama_model_load_from_file(file, parameters), llama.llama_model_free)
        if not handle:
            raise SetupError(f"{path}: cannot be loaded as a GGUF model ({last_error()}). Fetch the file again.")
        self.handle = handle

        vocabulary = llama.llama_model_get_vocab(handle)
        if not vocabulary:
            raise SetupError(f"{path}: has no vocabulary. Choose an instruct model.")
        self._vocabulary = vocabulary
        self._adapters: dict[Path, llama.llama_adapter_lora_p] = {}
        self.vocabulary_size: int = llama.llama_vocab_n_tokens(vocabulary)
        self.trained_window: int = llama.llama_model_n_ctx_train(handle)
        self.has_encoder: bool = llama.llama_model_has_encoder(handle)
        # Recurrent state is one running summary: it cannot be shared or cut back to a prefix.
        self.can_fork = not (llama.llama_model_is_recurrent(handle) or llama.llama_model_is_hybrid(handle))

        source = llama.llama_model_chat_template(handle, None)
        if not llama.llama_model_has_decoder(handle) or not (source or self.has_encoder):
            raise SetupError(f"{path}: has no chat template, so it is not an instruct model. Choose one that is.")
        self._template = None
        if source and not self.has_encoder:
            bos, eos = llama.llama_vocab_bos(vocabulary), llama.llama_vocab_eos(vocabulary)
            self._template = ChatTemplate(path, source.decode(), self._spelling(bos), self._spelling(eos))

    def adapter(self, path: Path) -> llama.llama_adapter_lora_p:
        """Loaded once. llama.cpp frees it with the model."""
        if path not in self._adapters:
            handle = llama.llama_adapter_lora_init(self.handle, bytes(path))
            if not handle:
                raise SetupError(f"{path}: cannot be loaded ({last_error()}). Install offeval again.")
            self._adapters[path] = handle
        return self._adapters[path]

    def tokenize(self, text: str, *, control: bool = False) -> list[int]:
        data = text.encode()
        room = len(data) + 8
        while True:
            tokens = (llama.llama_token * room)()
            count = llama.llama_tokenize(self._vocabulary, data, len(data), tokens, room, False, control)
            if count >= 0:
                return list(tokens[:count])
            room = -count  # normalisation can expand one character into many

    def prompt_tokens(self, messages: Sequence[Message]) -> list[int]:
        """The prompt as the model was trained to see it. Nothing in a message becomes a control token."""
        if self._template is None:
            text = "\n\n".join(message.content for message in messages)
            return [*self.tokenize(text), llama.llama_vocab_eos(self._vocabulary)]
        # A space after its first character leaves a control token readable, but no longer a token.
        defused = [Message(m.role, self._control_starts.sub(r"\g<0> ", m.content)) for m in messages]
        tokens = self.tokenize(self._template.render(defused), control=True)
        bos = llama.llama_vocab_bos(self._vocabulary)
        if llama.llama_vocab_get_add_bos(self._vocabulary) and tokens[:1] != [bos]:
            tokens.insert(0, bos)
        return tokens

    def decoder_start(self) -> int:
        start: int = llama.llama_model_decoder_start_token(self.handle)
        return start if start >= 0 else llama.llama_vocab_bos(self._vocabulary)

    def piece(self, token: int, *, control: bool = False) -> bytes:
        room = 64
        while True:
            buffer = ctypes.create_string_buffer(room)
            size = llama.llama_token_to_piece(self._vocabulary, token, buffer, room, 0, control)
            if size >= 0:
                return buffer.raw[:size]
            room = -size

    def ends_reply(self, token: int) -> bool:
        return bool(llama.llama_vocab_is_eog(self._vocabulary, token))

    def can_read(self, text: str) -> bool:
        return not any(self._attributes(token) & llama.LLAMA_TOKEN_ATTR_UNKNOWN for token in self.tokenize(text))

    def _attributes(self, token: int) -> int:
        return int(llama.llama_vocab_get_attr(self._vocabulary, token))

    def _spelling(self, token: int) -> str:
        return self.piece(token, control=True).decode(errors="replace") if token >= 0 else ""

    @cached_property
    def _control_starts(self) -> re.Pattern[str]:
        """Matches the first character of every control token, and of added tags such as `</think>`."""
        special = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_USER_DEFINED | llama.LLAMA_TOKEN_ATTR_UNKNOWN
        spellings = (self._spelling(t) for t in range(self.vocabulary_size) if self._attributes(t) & special)
        tags = [re.escape(spelling) for spelling in spellings if len(spelling.strip()) > 1]
        return re.compile(f"(?=(?:{'|'.join(tags) or '(?!)'})).", re.DOTALL)
