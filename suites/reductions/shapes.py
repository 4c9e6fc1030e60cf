"""A tensor as the cache sees it, and as the suite's axes name it."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

Layout = Literal["contiguous", "channels-last", "view"]
DType = Literal["float16", "bfloat16"]

SIZE_AXES = ("B", "C", "T", "H", "W")


@dataclass(frozen=True)
class Shape:
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str

    @property
    def channels(self) -> int:
        return self.sizes[1]

    @property
    def span(self) -> int:
        """The elements from the first to the last, gaps included."""
        return 1 + sum((size - 1) * stride for size, stride in zip(self.sizes, self.strides, strict=True))

    @property
    def identity(self) -> object:
        """Equal for shapes that address the same elements. Torch leaves any stride on an axis of size 1."""
        used = tuple(stride for size, stride in zip(self.sizes, self.strides, strict=True) if size != 1)
        return self.sizes, used, self.dtype

    @property
    def layout(self) -> str:
        """The layout's name, or the strides where it has none."""
        named = {name: laid_out(self.sizes, name, self.dtype) for name in get_args(Layout)}
        exact = [name for name, shape in named.items() if shape == self]
        alike = [name for name, shape in named.items() if shape.identity == self.identity]
        return next(iter(exact + alike), "/".join(map(str, self.strides)))

    def params(self) -> dict[str, Any]:
        return {**dict(zip(SIZE_AXES, self.sizes, strict=True)), "layout": self.layout, "dtype": self.dtype}


def laid_out(sizes: tuple[int, ...], layout: str, dtype: str) -> Shape:
    """The shape whose `layout` is the given one. A view is the first T of T + 1 contiguous frames."""
    _, channels, frames, height, width = sizes
    frame = height * width
    if layout == "channels-last":
        strides = (frames * frame * channels, 1, frame * channels, width * channels, channels)
    elif layout in ("contiguous", "view"):
        stored = (frames + (layout == "view")) * frame
        strides = (channels * stored, stored, frame, width, 1)
    else:
        return Shape(sizes, tuple(map(int, layout.split("/"))), dtype)
    return Shape(sizes, strides, dtype)
