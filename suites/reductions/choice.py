"""Which configs may run a shape, and which of them wins."""

from collections.abc import Mapping

GENERAL = 0
FEWEST_CHANNELS = 32
MOST_CHANNELS = {1: 256, 2: 512, 3: 1024, 4: 1024}
"""For each single-read config."""

# A lead this small may be noise, and the general kernel is the one that every other shape uses.
_MARGIN = 1.02


def candidates(channels: int) -> tuple[int, ...]:
    fits = channels >= FEWEST_CHANNELS and channels.bit_count() == 1
    return GENERAL, *(config for config, most in MOST_CHANNELS.items() if fits and channels <= most)


def winner(times: Mapping[int, float]) -> int:
    fastest = min(sorted(times), key=times.__getitem__)
    return GENERAL if times[GENERAL] <= _MARGIN * times[fastest] else fastest
