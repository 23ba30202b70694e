"""The script that a user would write for rows.jsonl: python plain.py EMBEDDER [CONTRADICTION_MODEL]"""

import json
import sys
from pathlib import Path

from sentence_transformers import CrossEncoder, SentenceTransformer

rows = [json.loads(line) for line in Path("rows.jsonl").read_bytes().splitlines()]
pairs = [(row["reference"], row["response"]) for row in rows]
vectors = SentenceTransformer(sys.argv[1]).encode([text for pair in pairs for text in pair], normalize_embeddings=True)
cosines = (vectors[0::2] * vectors[1::2]).sum(axis=1)
close = [pair for pair, cosine in zip(pairs, cosines, strict=True) if cosine >= 0.75]
if sys.argv[2:]:
    CrossEncoder(sys.argv[2]).predict(close)
print(len(close))
