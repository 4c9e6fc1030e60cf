"""The engine's constants, with their reasons."""

from typing import NamedTuple

# Importing torch from a network drive can outlast a timeout that was chosen with the trial in mind.
START_TIMEOUT_S = 120.0
TOLERABLE_START_UP_S = 30

# Unless the user says otherwise, a pair warms up and samples in proportion to what it cost to start.
# Noise may lie between pairs or between a pair's samples, and a near even split loses little either way.
LEAST_WARMUP_S, WARMUP_PER_START = 0.01, 0.2
LEAST_SAMPLING_S, SAMPLING_PER_START = 0.05, 1.5
# The first few may be all that it takes.
BRISK_REPLICATES, BRISK_SAMPLING_PER_START = 7, 0.5
# On a crowded host calls get slower and noisier at once, which is no time to take fewer of them.
WANTED_SAMPLES, LONGEST_STRETCH_S = 32, 0.15
# Batches within this factor are made equal, so that like calls pay alike for the start of a sample.
ALIKE_BATCHES = 4
# Mirrored pairs count as one replicate, which is affordable only where there are many.
# They are reckoned by the first, which takes longer than the rest.
FEWEST_PAIRS_TO_MIRROR = 8
# A worker that is smaller than this has too little data for its pages to matter.
LEAST_BYTES_TO_MIRROR = 20e6

LONG_TURN_S, MOST_IN_A_TURN = 0.005, 5
# A cache of 32 MB took this long to hold a side's data again. Half of it left a doubling at 1.8x.
# A GPU or a thread pool is slow after a switch too: on an H100, the second call of 1.5 ms still by 12%.
LEAD_IN_S = 0.01


class Scrutiny(NamedTuple):
    """A side is disturbed if its times differ by `tolerance` in so many `tries`, before two are calm."""

    tolerance: float
    tries: int
    calm_at_once: int
    """This many calm tries settle it, if none before them was suspect."""


# Between neighbouring samples, a try takes milliseconds.
CLOSE_SCRUTINY, COMPARED_SAMPLES = Scrutiny(1.05, 6, 2), 3
# Against a side that is quite alone, a try takes a pair of processes, and the machine has time to move.
BROAD_SCRUTINY = Scrutiny(1.12, 5, 1)
# The warm-up and the sampling of a side that is alone.
ALONE_S, BRIEFLY_ALONE_S = (0.1, 0.03), (0.005, 0.012)
# A function that returns a coin's toss shows the same difference in so many processes once in 400 times.
OUTPUT_PROCESSES = 3
# A trial is taken again if benchctl was suspended during it, but a stalling machine must not go on for ever.
MOST_TAKES = 3

SECONDS_PER_CASE = 5.0
# Each holds a copy of the libraries, and they import side by side.
MOST_PARENTS = 4
# With 0.2 s a side in each, that finds a change of a few percent of the call in one function.
PROFILED_PAIRS = 8
# A call this long, and this many times the sampling time, is made just twice in a trial.
SLOW_CALL_S, SLOW_SAMPLINGS = 2.0, 4
# A case that has taken this long gets no further pair, unless `repeats` or --max-time asks for it.
PATIENCE_S = 300.0
