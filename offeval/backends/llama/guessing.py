"""Guesses at a reply's next tokens, so that one pass over the model can write several.

An explanation mostly quotes its prompt, itself or its sibling votes. A guess is kept only if it is the very token
that is then sampled, so guessing changes how long a reply takes and not what it says.
"""

from collections.abc import Sequence

MAX_GUESSES = 4


class Guesser:
    def __init__(self, prompt: Sequence[int]) -> None:
        # After one token alone, a guess is wrong too often to be worth its place in the pass.
        self._followers: dict[tuple[int, ...], int] = {
            (first, second): third for first, second, third in zip(prompt, prompt[1:], prompt[2:], strict=False)
        }

    def learn(self, before: Sequence[int], token: int) -> None:
        self._followers[tuple(before[-2:])] = token

    def guess(self, before: Sequence[int]) -> list[int]:
        """What last came after these tokens, and after that."""
        tokens = list(before)
        while len(tokens) < len(before) + MAX_GUESSES and tuple(tokens[-2:]) in self._followers:
            tokens.append(self._followers[tuple(tokens[-2:])])
        return tokens[len(before) :]
