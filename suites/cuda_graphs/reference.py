"""The inputs, the operation in float64, and how far from it an output may be."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Data = Literal["uniform", "constant", "zeros", "huge", "offset"]
Rows = NDArray[np.float32]

HARD_DATA: tuple[Data, ...] = ("constant", "zeros", "huge", "offset")
_RELATIVE, _ABSOLUTE, _ABSOLUTE_IF_HARD = 2e-5, 1e-12, 1e-7
_HUGE = 1e15  # Its square is still a float32.


def generate(kinds: Sequence[Data], columns: int, seed: int = 0) -> Rows:
    """A row of each kind."""
    random = np.random.default_rng(seed)
    x = random.random((len(kinds), columns), dtype=np.float32)
    x *= 16
    x -= 8
    for row, kind in zip(x, kinds, strict=True):
        if kind == "constant":
            row[:] = row[0]
        elif kind == "zeros":
            row[:] = 0
        elif kind == "huge":
            row[random.integers(columns)] = _HUGE
        elif kind == "offset":
            row += 1000
    return x


def exact(row: Rows) -> NDArray[np.float64]:
    x = row.astype(np.float64)
    z = x / np.sqrt(np.mean(x * x) + 1e-5)
    exponentials: NDArray[np.float64] = np.exp(z - z.max())
    return exponentials / float(exponentials.sum())


def check(kinds: Sequence[Data], x: Rows, y: Rows) -> None:
    """Raises ValueError unless y is right. Each comparison is written so that NaN fails it."""
    for number, (kind, x_row, y_row) in enumerate(zip(kinds, x, y, strict=True)):
        wanted, where = exact(x_row), f"row {number} ({kind}, {len(x_row)} columns)"
        absolute = _ABSOLUTE if kind == "uniform" else _ABSOLUTE_IF_HARD
        is_close = np.abs(y_row - wanted) <= absolute + _RELATIVE * wanted
        if not is_close.all():
            column = int(is_close.argmin())
            raise ValueError(
                f"{where} has {y_row[column]:.8g} in column {column}; float64 gives {wanted[column]:.8g}"
            )
        total = y_row.sum(dtype=np.float64)
        if not abs(total - 1) <= _RELATIVE:
            raise ValueError(f"{where} sums to {total:.8g}")
