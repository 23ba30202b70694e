"""Embedders and the verifier.

torch defines each model and runs it on a GPU. It takes seconds to import, so a CPU runs the ONNX export that was
made, and compared with it, when the model was installed.
"""

GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "weights.bin"
TOKENIZER_FILE = "tokenizer.json"
SHAPE_FILE = "shape.json"
ADAPTER_FILE = "adapter.safetensors"

VERIFIER_WINDOW = 768
"""In tokens. Its positions are relative, so it reads beyond the 512 that it was first trained on."""
SPAN_SCORES = 14
POINTER_SIZE = 64
