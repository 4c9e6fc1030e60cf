"""The suite's input."""

import torch

from .shapes import Shape


def random_input(shape: Shape, device: str, seed: int = 0) -> torch.Tensor:
    """Normal values whose scale differs from pixel to pixel, so that a neighbour's sum would not pass."""
    generator = torch.Generator(device).manual_seed(seed)
    x = torch.empty_strided(shape.sizes, shape.strides, dtype=getattr(torch, shape.dtype), device=device)
    exponents = torch.empty_like(x[:, :1]).uniform_(-4, 4, generator=generator)
    return x.normal_(generator=generator).mul_(exponents.exp2())
