"""A verifier in miniature, for the tests of tuning."""

import shutil


def tunable_verifier(tiny_deberta, folder, shift):
    """It is undecided about every answer, so `shift` settles them. Its features are large, so that tuning moves it."""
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
    save(network, PlattScaling(0.9, shift), folder / "adapter.safetensors")
    return folder
