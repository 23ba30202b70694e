"""Model runtimes. Nothing outside this package imports one, and each is imported only when a model must run."""

import os

# ONNX Runtime uploads usage events unless this is set before it loads. The Hugging Face libraries add usage
# details to their requests.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# By default OpenMP threads spin so long between steps that two runs sharing the cores each take 20 times longer.
os.environ.setdefault("GOMP_SPINCOUNT", "300")
