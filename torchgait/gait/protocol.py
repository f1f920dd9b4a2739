"""Who is learned from, who is probed, and against whom: the paper's nested cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor

SplitBy = Literal["recording", "paper"]
Setup = Literal["homogeneous", "heterogeneous"]
Item = TypeVar("Item")

OUTER_FOLDS = 3
INNER_FOLDS = 10


@dataclass(frozen=True)
class Split:
    """One outer fold. Each probe is compared with the evaluation cycles in other inner folds.

    Attributes:
        learning: Indices of the cycles to learn from.
        evaluation: Indices of the E cycles to score.
        folds: `(E,)` inner fold of each evaluation cycle.
    """

    repeat: int
    learning: Tensor
    evaluation: Tensor
    folds: Tensor


@dataclass(frozen=True)
class Protocol:
    """How cycles are divided. `evaluate` explains the settings."""

    name: SplitBy = "recording"
    setup: Setup = "homogeneous"
    learning_people: int | None = None
    evaluation_people: int | None = None
    repeats: int = 3
    seed: int = 0

    def __post_init__(self) -> None:
        if self.name not in ("recording", "paper"):
            raise ValueError(f"protocol must be recording or paper, got {self.name!r}")
        if self.setup not in ("homogeneous", "heterogeneous"):
            raise ValueError(f"setup must be homogeneous or heterogeneous, got {self.setup!r}")
        if self.setup == "homogeneous" and self.learning_people is not None:
            raise ValueError(
                "learning_people belongs to the heterogeneous setup; "
                "the homogeneous one learns from the people that it evaluates"
            )
        if not 0 <= self.seed < 2**62:
            raise ValueError(f"seed must be between 0 and 2^62, got {self.seed}")
        least_values = {"learning_people": 2, "evaluation_people": 2, "repeats": 1}
        for name, least in least_values.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise ValueError(f"{name} must be at least {least}, got {value}")

    def splits(self, people: Sequence[Sequence[Sequence[int]]]) -> list[Split]:
        """Return every outer fold of every repeat.

        Args:
            people: For each person, for each of their recordings, the indices of its cycles.
        """
        if self.name == "paper":
            people = [[[cycle] for cycles in person for cycle in cycles] for person in people]
        n_learning, n_evaluation = self._head_counts(len(people))
        dealer = _Dealer(self.seed)
        splits = []
        for repeat in range(self.repeats):
            drawn = dealer.shuffle(people)
            # However few people are evaluated, two of them must have enough data to be probed.
            able = [i for i, person in enumerate(drawn) if len(person) >= self._units_needed][:2]
            drawn = [drawn[i] for i in able] + [p for i, p in enumerate(drawn) if i not in able]
            if self.setup == "homogeneous":
                parts = _thirds(drawn[:n_evaluation], dealer)
            else:
                parts = [(drawn[n_evaluation:][:n_learning], drawn[:n_evaluation])]
            splits += [_split(repeat, *part, dealer) for part in parts]
            if not all(_is_scorable(*part) for part in parts):
                raise ValueError(self._shortage(people))
        return splits

    def can_probe(self, person: Sequence[Sequence[int]]) -> bool:
        """Tell whether these recordings of one person can fill two inner folds."""
        return (sum(map(len, person)) if self.name == "paper" else len(person)) >= 2

    def describe(self, available: int) -> dict[str, Any]:
        """Return the settings for a report on this many people."""
        learning, evaluation = self._head_counts(available)
        return {
            "protocol": self.name,
            "setup": self.setup,
            "learning_people": learning or evaluation,
            "evaluation_people": evaluation,
            "outer_folds": OUTER_FOLDS if self.setup == "homogeneous" else 1,
            "inner_folds": INNER_FOLDS,
            "repeats": self.repeats,
            "seed": self.seed,
        }

    @property
    def _units_needed(self) -> int:
        return OUTER_FOLDS if self.setup == "homogeneous" else 2

    def _head_counts(self, available: int) -> tuple[int, int]:
        learning, evaluation = self.learning_people or 0, self.evaluation_people
        if self.setup == "heterogeneous" and not learning:
            learning = max(2, available - evaluation if evaluation else available // 2)
        evaluation = evaluation or max(2, available - learning)
        if learning + evaluation > available:
            raise ValueError(
                f"found {available} people with enough cycles, "
                f"and this {self.setup} setup needs {learning + evaluation}"
            )
        return learning, evaluation

    def _shortage(self, people: Sequence[Sequence[object]]) -> str:
        needed = self._units_needed
        unit = "cycles" if self.name == "paper" else "recordings"
        found = sum(len(person) >= needed for person in people)
        problem = (
            f"too few {unit} to cross-validate: {found} of {len(people)} people have {needed} or "
            "more, and at least 2 such people are needed"
        )
        if self.name == "paper":
            return problem
        return f"{problem}; the paper protocol splits single recordings, but flatters the scores"


# A unit is the cycles that stay together: a recording, or one cycle in the paper's protocol.
_Person = Sequence[Sequence[int]]


class _Dealer:
    """Deals each person's units evenly into folds."""

    def __init__(self, seed: int) -> None:
        self._generator = torch.Generator().manual_seed(seed)

    def shuffle(self, items: Sequence[Item]) -> list[Item]:
        return [items[i] for i in torch.randperm(len(items), generator=self._generator).tolist()]

    def deal(self, people: Sequence[_Person], n_folds: int) -> list[list[_Person]]:
        """Return each person's units by fold. The deal goes on round the table between people."""
        hands: list[list[_Person]] = []
        first = 0
        for person in people:
            units = self.shuffle(person)
            hands.append([units[(fold - first) % n_folds :: n_folds] for fold in range(n_folds)])
            first += len(units)
        return hands


def _thirds(people: list[_Person], dealer: _Dealer) -> list[tuple[list[_Person], list[_Person]]]:
    """Return each outer fold's learning and evaluation people."""
    gallery_only = [person for person in people if len(person) < 2]
    hands = dealer.deal([person for person in people if len(person) >= 2], OUTER_FOLDS)
    return [
        (
            [hand[fold] for hand in hands if hand[fold]],
            [[u for i, units in enumerate(hand) if i != fold for u in units] for hand in hands]
            + gallery_only,
        )
        for fold in range(OUTER_FOLDS)
    ]


def _is_scorable(learning: list[_Person], evaluation: list[_Person]) -> bool:
    return len(learning) >= 2 and any(len(person) >= 2 for person in evaluation)


def _split(repeat: int, learning: list[_Person], evaluation: list[_Person], by: _Dealer) -> Split:
    rows = [
        (cycle, fold)
        for hand in by.deal(evaluation, INNER_FOLDS)
        for fold, units in enumerate(hand)
        for unit in units
        for cycle in unit
    ]
    cycles, folds = torch.tensor(sorted(rows), dtype=torch.long).view(-1, 2).unbind(1)
    learned = sorted(cycle for person in learning for unit in person for cycle in unit)
    return Split(repeat, torch.tensor(learned, dtype=torch.long), cycles, folds)
