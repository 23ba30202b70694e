"""Embedders and contradiction models.

sentence-transformers defines each model and runs it on a GPU. It takes seconds to import, so a CPU runs the ONNX
export that was made, and compared with it, when the model was installed.
"""

GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "weights.bin"
TOKENIZER_FILE = "tokenizer.json"
SHAPE_FILE = "shape.json"
