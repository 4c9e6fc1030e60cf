"""The tile that each config gives to one program, from sweeps on an H100.

A channels-last pixel is one run of memory, so small tiles load as well as large ones, and more of them
overlap their arithmetic with one another's loads. A channels-first tile is read in runs as long as it has
pixels, and wants as many as the registers allow.
"""

from typing import NamedTuple

from .choice import GENERAL


class Tile(NamedTuple):
    pixels: int
    channels: int
    warps: int


# A single-read config's elements and warps.
_CHANNELS_FIRST = {1: (4096, 4), 2: (8192, 4), 3: (8192, 8), 4: (16384, 8)}
_CHANNELS_LAST = {1: (1024, 4), 2: (1024, 2), 3: (2048, 4), 4: (4096, 8)}


def tile_for(config: int, channels: int, channels_last: bool) -> Tile:
    if config == GENERAL:
        return _general_tile(channels, channels_last)
    elements, warps = (_CHANNELS_LAST if channels_last else _CHANNELS_FIRST)[config]
    return Tile(elements // channels, channels, warps)


def _general_tile(channels: int, channels_last: bool) -> Tile:
    """Two steps to a pass, where the channels are neither very few nor very many."""
    step = min(max(1 << (channels - 1).bit_length(), 32), 1024) // 2
    if channels_last:
        return Tile(1024 // step, step, warps=4)
    pixels = min(64, 8192 // step)
    return Tile(pixels, step, warps=pixels * step // 1024)
