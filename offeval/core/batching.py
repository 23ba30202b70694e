"""Lets a model see all of a batch's work at once, and returns its answers to where they belong."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Answer = TypeVar("Answer")


def in_groups(
    items: Sequence[Item], key: Callable[[Item], Key], work: Callable[[Key, list[Item]], Iterable[Answer]]
) -> list[Answer]:
    """Gives `work` all the items of each key at once, and returns the answers in the items' order."""
    groups: defaultdict[Key, list[int]] = defaultdict(list)
    for index, item in enumerate(items):
        groups[key(item)].append(index)
    answers: dict[int, Answer] = {}
    for group, indices in groups.items():
        answers.update(zip(indices, work(group, [items[index] for index in indices]), strict=True))
    return [answers[index] for index in range(len(items))]


def for_each_of(groups: Sequence[Sequence[Item]], work: Callable[[list[Item]], Iterable[Answer]]) -> list[list[Answer]]:
    """Gives `work` the items of all the groups at once, and returns the answers grouped in the same way."""
    answers = iter(work([item for group in groups for item in group]))
    return [[next(answers) for _ in group] for group in groups]
