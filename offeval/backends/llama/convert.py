"""Writes a Hugging Face T5 or Llama checkpoint as a Q8_0 GGUF file."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from sentencepiece import sentencepiece_model_pb2

Config = dict[str, Any]
Q8_0 = gguf.GGMLQuantizationType.Q8_0


def write_gguf(checkpoint: Path, target: Path) -> None:
    config = _read_json(checkpoint / "config.json")
    is_t5 = config["model_type"] == "t5"
    architecture = gguf.MODEL_ARCH.T5 if is_t5 else gguf.MODEL_ARCH.LLAMA
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    if is_t5:
        _describe_t5(writer, config)
        _add_sentencepiece_vocabulary(writer, checkpoint, config)
    else:
        _describe_llama(writer, config)
        _add_byte_pair_vocabulary(writer, checkpoint, config)

    names = gguf.get_tensor_name_map(architecture, config["num_layers" if is_t5 else "num_hidden_layers"])
    # Read through torch, because NumPy has no bfloat16.
    with safe_open(checkpoint / "model.safetensors", framework="pt") as tensors:
        for source_name in sorted(tensors.keys()):
            if source_name in ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight"):
                continue  # copies of T5's shared.weight
            weights = tensors.get_tensor(source_name).float().numpy()
            if source_name.endswith("q_proj.weight"):
                weights = _interleave_rotary_halves(weights, config["num_attention_heads"])
            elif source_name.endswith("k_proj.weight"):
                weights = _interleave_rotary_halves(weights, config["num_key_value_heads"])
            name = names.get_name(source_name, try_suffixes=(".weight",))
            if name is None:
                raise ValueError(f"no GGUF name for the tensor {source_name}")
            if weights.ndim == 2 and "attn_rel_b" not in name:
                writer.add_tensor(name, gguf.quants.quantize(weights, Q8_0), raw_dtype=Q8_0)
            else:
                writer.add_tensor(name, weights)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _interleave_rotary_halves(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """transformers rotates row i of a head with row i + half; llama.cpp rotates neighbouring rows."""
    by_half = weights.reshape(heads, 2, -1, weights.shape[1])
    return by_half.transpose(0, 2, 1, 3).reshape(weights.shape)


def _describe_t5(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["d_model"])
    writer.add_feed_forward_length(config["d_ff"])
    writer.add_block_count(config["num_layers"])
    writer.add_head_count(config["num_heads"])
    writer.add_key_length(config["d_kv"])
    writer.add_value_length(config["d_kv"])
    writer.add_layer_norm_rms_eps(config["layer_norm_epsilon"])
    writer.add_relative_attn_buckets_count(config["relative_attention_num_buckets"])
    writer.add_decoder_start_token_id(config["decoder_start_token_id"])


def _describe_llama(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_sentencepiece_vocabulary(writer: gguf.GGUFWriter, checkpoint: Path, config: Config) -> None:
    model = sentencepiece_model_pb2.ModelProto()
    model.ParseFromString((checkpoint / "spiece.model").read_bytes())
    # The embedding table has more rows than the tokenizer has pieces; no text may map to those.
    spare = range(len(model.pieces), config["vocab_size"])
    writer.add_tokenizer_model("t5")
    writer.add_token_list([piece.piece for piece in model.pieces] + [f"<spare_{row}>" for row in spare])
    writer.add_token_scores([piece.score for piece in model.pieces] + [0.0] * len(spare))
    writer.add_token_types([piece.type for piece in model.pieces] + [gguf.TokenType.CONTROL] * len(spare))
    writer.add_precompiled_charsmap(model.normalizer_spec.precompiled_charsmap)
    writer.add_add_space_prefix(model.normalizer_spec.add_dummy_prefix)
    writer.add_remove_extra_whitespaces(model.normalizer_spec.remove_extra_whitespaces)
    writer.add_unk_token_id(model.trainer_spec.unk_id)
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_add_eos_token(True)


def _add_byte_pair_vocabulary(writer: gguf.GGUFWriter, checkpoint: Path, config: Config) -> None:
    tokenizer = _read_json(checkpoint / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    control = {added["content"] for added in tokenizer["added_tokens"] if added["special"]}
    writer.add_tokenizer_model("gpt2")
    # llama.cpp knows word-splitting rules by name. SmolLM2 is the one Llama model that the catalog converts.
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_read_json(checkpoint / "tokenizer_config.json")["chat_template"])


def _read_json(path: Path) -> Config:
    content: Config = json.loads(path.read_bytes())
    return content
