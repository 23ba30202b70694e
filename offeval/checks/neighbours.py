"""After scoring: notes a failing response that is closer to another case's reference than to its own."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from offeval.cases import Case
from offeval.checks.task import Task
from offeval.expectations import Similarity
from offeval.results import CaseResult
from offeval.store.reference_index import Vectors, index_path, nearest
from offeval.toolkit.encoders import Embedder
from offeval.toolkit.toolkit import Toolkit

MAX_LOOKUPS = 200
CLOSE = 0.7
_MARGIN = 0.01
_BLOCK = 4096


@dataclass(frozen=True, slots=True)
class _Miss:
    position: int
    result: CaseResult
    check: int
    response_key: bytes


class _VectorsLostError(Exception):
    """The cache was cleared, or failed, during the run."""


class Neighbours:
    def __init__(self, toolkit: Toolkit) -> None:
        self._toolkit = toolkit
        # Only keys are held: a million vectors would not fit in memory.
        self._owners: defaultdict[Embedder, dict[bytes, str]] = defaultdict(dict)
        self._misses: defaultdict[Embedder, list[_Miss]] = defaultdict(list)

    def observe(self, position: int, case: Case, result: CaseResult) -> None:
        for index, (expectation, check) in enumerate(zip(case.expectations, result.checks, strict=True)):
            if not (isinstance(expectation, Similarity) and check.details.get("mode") in ("auto", "embedding")):
                continue
            embedder = self._toolkit.embedder(expectation.embedder)
            assert embedder is not None and case.response is not None
            for reference in Task(case, expectation).references:
                self._owners[embedder].setdefault(embedder.vector_key(reference), result.id)
            if check.status == "fail" and case.response.strip() and len(self._misses[embedder]) < MAX_LOOKUPS:
                self._misses[embedder].append(_Miss(position, result, index, embedder.vector_key(case.response)))

    def amendments(self) -> dict[int, CaseResult]:
        amended: dict[int, CaseResult] = {}
        for embedder, owners in self._owners.items():
            try:
                amended.update(self._look_up(embedder, owners, self._misses[embedder]))
            except (_VectorsLostError, OSError):
                self._toolkit.notice("Failures were not compared with other cases' references: the cache failed.")
        return amended

    def _look_up(
        self, embedder: Embedder, owners: dict[bytes, str], misses: list[_Miss]
    ) -> Iterator[tuple[int, CaseResult]]:
        keys = list(owners)
        folder = embedder.cache.folder
        path = folder and index_path(folder, hashlib.blake2b(b"".join(keys), digest_size=16).hexdigest())
        if not misses and (path is None or path.exists()):
            return
        queries = _vectors(embedder, [miss.response_key for miss in misses])
        blocks = (_vectors(embedder, keys[start : start + _BLOCK]) for start in range(0, len(keys), _BLOCK))
        for miss, query, positions in zip(misses, queries, nearest(path, len(keys), blocks, queries), strict=True):
            candidates = [keys[position] for position in positions if position >= 0]
            cosines = _vectors(embedder, candidates) @ query
            cosine, checks = min(1.0, float(cosines.max())), list(miss.result.checks)
            check = checks[miss.check]
            if cosine >= max(CLOSE, (check.score or 0) + _MARGIN):
                other = owners[candidates[int(cosines.argmax())]]
                checks[miss.check] = replace(
                    check,
                    reason=f"{check.reason} The response is closer to the reference of case {other} ({cosine:.2f}).",
                    details={**check.details, "closer_to": other},
                )
                yield miss.position, replace(miss.result, checks=tuple(checks))


def _vectors(embedder: Embedder, keys: list[bytes]) -> Vectors:
    found = embedder.cached_vectors(keys)
    if len(found) < len(set(keys)):
        raise _VectorsLostError
    return np.array([found[key] for key in keys], np.float32)
