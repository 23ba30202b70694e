"""The fenced blocks of the docs, and a verifier to run them on."""

import re
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


def lenient_verifier(tiny_deberta, folder):
    """It only just passes whatever is not compared exactly, and its features are large, so that tuning moves it."""
    import torch
    from safetensors.torch import load_file, save_file

    from offeval.verifier import scores
    from offeval.verifier.findings import PlattScaling
    from offeval.verifier.training import save, untrained

    shutil.copytree(tiny_deberta, folder)
    weights = load_file(tiny_deberta / "model.safetensors")
    weights["pooler.dense.weight"] *= 20
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    torch.manual_seed(0)
    network = untrained(folder)
    network.scores.weight.data.zero_()
    network.scores.bias.data[scores.STATUS.start] = 10
    save(network, PlattScaling(0.9, -2.1), folder / "adapter.safetensors")
    return folder
