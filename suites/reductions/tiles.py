"""The tile that each config gives to one program."""

from typing import NamedTuple

from .choice import GENERAL


class Tile(NamedTuple):
    pixels: int
    channels: int
    warps: int


def tile_for(config: int, channels: int, channels_last: bool) -> Tile:
    if config == GENERAL:
        return Tile(16, 128, 4) if channels_last else Tile(64, 64, 4)
    elements, warps = {1: (2048, 4), 2: (4096, 4), 3: (8192, 4), 4: (16384, 8)}[config]
    return Tile(elements // channels, channels, warps)
