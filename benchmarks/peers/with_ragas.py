"""Ragas's semantic similarity of rows.jsonl, with its disk cache: python with_ragas.py EMBEDDER"""

import json
import sys
from pathlib import Path

from ragas.cache import DiskCacheBackend
from ragas.embeddings import HuggingFaceEmbeddings
from ragas.metrics.collections import SemanticSimilarity

rows = [json.loads(line) for line in Path("rows.jsonl").read_bytes().splitlines()]
embeddings = HuggingFaceEmbeddings(sys.argv[1], cache=DiskCacheBackend("cache/ragas"))
pairs = [{"reference": row["reference"], "response": row["response"]} for row in rows]
print(sum(result.value >= 0.75 for result in SemanticSimilarity(embeddings=embeddings).batch_score(pairs)))
