"""The ids of a unit and of all inside it, where they are no single range."""

from collections.abc import Collection, Iterator
from itertools import chain


class Subtree:
    """Ranges of ids, in the order of the tree. It is used as a `range` would be."""

    def __init__(self, pieces: list[range]) -> None:
        self.pieces = pieces

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self.pieces)

    def __reversed__(self) -> Iterator[int]:
        return chain.from_iterable(map(reversed, reversed(self.pieces)))

    def __len__(self) -> int:
        return sum(map(len, self.pieces))

    def __contains__(self, unit: object) -> bool:
        return any(unit in piece for piece in self.pieces)

    def append(self, piece: range) -> None:
        if self.pieces and self.pieces[-1].stop == piece.start:
            self.pieces[-1] = range(self.pieces[-1].start, piece.stop)
        elif piece:
            self.pieces.append(piece)


Units = range | Subtree


def ranges_of(units: Units) -> list[range]:
    return [units] if isinstance(units, range) else units.pieces


def common(units: Units, others: Collection[int]) -> list[int]:
    """The ids that are in both, in rising order. It costs as much as the smaller has."""
    if len(units) < len(others):
        return sorted(unit for unit in units if unit in others)
    return sorted(unit for unit in others if unit in units)
