"""A large GGUF model is published in several files, of which only the first has its description."""

import re
from pathlib import Path

from offeval.core.errors import InputError

_NUMBERED = re.compile(r"(.+)-\d{5}-of-(\d{5})\.gguf")


def model_name(path: Path) -> str:
    numbered = _NUMBERED.fullmatch(path.name)
    return numbered[1] if numbered else path.stem


def shards_of(path: Path) -> list[Path]:
    """Every file of the model that this one belongs to, in order."""
    numbered = _NUMBERED.fullmatch(path.name)
    if not numbered:
        return [path]
    name, count = numbered.groups()
    shards = [path.with_name(f"{name}-{number:05}-of-{count}.gguf") for number in range(1, int(count) + 1)]
    if absent := [shard.name for shard in shards if not shard.is_file()]:
        raise InputError(f"{path}: is one part of a model, and {absent[0]} is not beside it. Fetch every part.")
    return shards


def join_shards(shards: list[Path], target: Path) -> None:
    import gguf

    try:
        readers = [gguf.GGUFReader(shard) for shard in shards]
        fields = readers[0].fields
        writer = gguf.GGUFWriter(target, fields[gguf.Keys.General.ARCHITECTURE].contents())
    except (ValueError, KeyError, IndexError) as error:
        raise InputError(f"a part is damaged, or is no GGUF file ({error}). Fetch it again.") from error
    writer.data_alignment = readers[0].alignment
    for name, field in fields.items():
        if not name.startswith(("GGUF.", "split.")) and name != gguf.Keys.General.ARCHITECTURE:
            writer.add_key_value(name, field.contents(), *field.types[:2])
    for tensor in (tensor for reader in readers for tensor in reader.tensors):
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)  # mapped, and never all in memory
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
