"""Streams batches through Ray Data, which decides who scores which, and gives them back in input order."""

import logging
import pickle
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from offeval.core.errors import OffevalError, SetupError
from offeval.pipeline.flow import ScoredBatch
from offeval.pipeline.pacing import Batch
from offeval.pipeline.ray.connection import connected
from offeval.pipeline.ray.worker import Assignment, Worker, WorkerAnswer

CORES_PER_WORKER = 4
# Enough that no worker waits for work. More would only be more to lose, since results are saved in order.
_BATCHES_PER_WORKER = 2
_FRUITLESS_ATTEMPTS = 3
_UNREAD = b"unread"


def score_on_ray(
    batches: Iterator[Batch], assignment: Assignment, notice: Callable[[str], None]
) -> Generator[tuple[Batch, ScoredBatch], None, None]:
    assert assignment.settings.ray
    with connected(assignment.settings.ray):
        from ray.exceptions import RayError

        window = _Window(batches, notice)
        fruitless = 0
        while True:
            try:
                with closing(_attempt(window, assignment, notice)) as scored_batches:
                    for scored in scored_batches:
                        fruitless = 0
                        yield scored
                return
            except RayError as error:
                fruitless += 1
                if fruitless == _FRUITLESS_ATTEMPTS:
                    cause = str(error).strip().rpartition("\n")[2].rstrip(".")
                    raise SetupError(
                        f"Ray's workers keep failing ({cause}). Check that each machine has offeval and enough memory."
                    ) from error
                notice("A Ray worker was lost. Its cases are being scored again.")


class _Window:
    """The batches that have been read but not yet given back."""

    def __init__(self, batches: Iterator[Batch], notice: Callable[[str], None]) -> None:
        self.batches: dict[int, Batch] = {}
        self._unread = batches
        self._notice = notice
        self._scored: dict[int, ScoredBatch] = {}

    def unanswered(self) -> list[Batch]:
        return [batch for start, batch in self.batches.items() if start not in self._scored]

    def fill(self, size: int) -> list[Batch]:
        new = list(islice(self._unread, max(0, size - len(self.batches))))
        self.batches.update((batch.start, batch) for batch in new)
        return new

    def receive(self, reply: WorkerAnswer) -> Iterator[tuple[Batch, ScoredBatch]]:
        for message in reply.notices:
            self._notice(message)
        if isinstance(reply.answer, OffevalError):
            raise reply.answer
        if reply.start in self.batches:
            self._scored[reply.start] = reply.answer
        while (first := next(iter(self.batches), None)) is not None and first in self._scored:
            yield self.batches.pop(first), self._scored.pop(first)


def _attempt(
    window: _Window, assignment: Assignment, notice: Callable[[str], None]
) -> Generator[tuple[Batch, ScoredBatch], None, None]:
    """Lasts until a worker is lost. Ray would wait for ever to restart one whose machine has gone."""
    import ray
    from ray.util.queue import Queue

    workers, share = _plan(ray.nodes(), assignment)
    cores = share["num_cpus"]
    each = f"{'a GPU and ' * ('num_gpus' in share)}{cores} {'core' if cores == 1 else 'cores'}"
    notice(f"Scoring on {f'{workers} Ray workers, each' if workers > 1 else '1 Ray worker'} with {each}.")
    here = {"num_cpus": 0, "label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()}}
    queue = Queue(actor_options=here)
    size = workers * _BATCHES_PER_WORKER

    def send(batches: list[Batch]) -> None:
        for batch in batches:
            queue.put(pickle.dumps(batch))

    replies = None
    try:
        pool = ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=1)
        with warnings.catch_warnings(action="ignore"):  # `max_restarts` is deprecated, with nothing in its place
            replies = _dataset(queue, here).map(
                Worker, fn_constructor_args=[assignment], compute=pool, max_restarts=0, **share
            )
        send(window.unanswered() + window.fill(size))
        if not window.batches:
            return
        for bundle in replies.iter_internal_ref_bundles():
            for block in ray.get(list(bundle.block_refs)):
                for reply in block.to_pylist():
                    yield from window.receive(pickle.loads(reply["reply"]))
            send(window.fill(size))
            if not window.batches:
                queue.put(None)
    finally:
        del replies  # this stops Ray Data, and frees the workers' cores
        queue.shutdown(force=True)


def _plan(nodes: list[dict[str, Any]], assignment: Assignment) -> tuple[int, dict[str, int]]:
    """How many workers the cluster holds, and what each one takes."""
    resources = [node["Resources"] for node in nodes if node["Alive"]]
    cases = sum(suite.size for suite in assignment.suites)
    gpus = sum(int(node.get("GPU", 0)) for node in resources)
    if gpus and assignment.settings.device != "cpu" and any(model.sha256 for model in assignment.models):
        # Ray gives a worker a thread for each core that it asks for, and a model that cannot use the card needs them.
        per_gpu = min(int(node.get("CPU", 0)) // int(node["GPU"]) for node in resources if node.get("GPU", 0) >= 1)
        return min(gpus, cases), {"num_gpus": 1, "num_cpus": per_gpu}
    cores = [int(node["CPU"]) for node in resources if node.get("CPU", 0) >= 1]
    if not cores:
        raise SetupError("The Ray cluster has no cores to score on. Check `ray status`.")
    group = min(CORES_PER_WORKER, *cores)
    return min(sum(count // group for count in cores), cases), {"num_cpus": group}


def _dataset(queue: Any, placement: dict[str, Any]) -> Any:
    """A row for each batch that is put in the queue, until None is."""
    import pyarrow
    import ray.data
    from ray.data.block import BlockMetadata

    # What has been read from a queue cannot be read again. If Ray retries the reading, it finds this mark gone.
    queue.put(_UNREAD)

    def read() -> Iterator[Any]:
        if queue.get_nowait() != _UNREAD:
            raise RuntimeError("the batches cannot be read twice")
        while (batch := queue.get()) is not None:
            yield pyarrow.table({"batch": pyarrow.array([batch], pyarrow.large_binary())})

    class Batches(ray.data.Datasource):  # type: ignore[misc]
        def estimate_inmemory_data_size(self) -> None:
            return None

        def get_read_tasks(self, *_: Any, **__: Any) -> list[Any]:
            return [ray.data.ReadTask(read, BlockMetadata(None, None, exec_stats=None, input_files=None))]

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # a failure is raised as well as logged
    dataset = ray.data.read_datasource(Batches(), override_num_blocks=1, **placement)
    dataset.context.enable_progress_bars = False
    # The window already bounds the flow. Ray's budgets would stop it while any worker is waiting for cores.
    dataset.context.set_config("backpressure_policies.enabled", [])
    dataset.context.target_max_block_size = 1  # so that each batch is passed on alone, and at once
    return dataset
