"""The engine's tuned constants, with their reasons."""

# Importing torch from a network drive can outlast a timeout that was chosen with the trial in mind.
START_TIMEOUT_S = 120.0

# A run is told about isolation=round when starting a process for each trial will cost this much.
TOLERABLE_START_UP_S = 30

# Unless the user says otherwise, a pair warms up and samples in proportion to what it cost to start.
# Noise may lie between pairs or between a pair's samples, and a near even split loses little either way.
LEAST_WARMUP_S, WARMUP_PER_START = 0.01, 0.2
LEAST_SAMPLING_S, SAMPLING_PER_START = 0.05, 1.5
# The first few pairs sample for less, because a clear verdict needs no more than those.
SHORT_PAIRS, SHORT_SAMPLING_PER_START = 7, 0.5
# On a crowded host calls get slower and noisier at once, which is no time to take fewer of them.
WANTED_SAMPLES, LONGEST_STRETCH_S = 32, 0.15

# Two mirrored pairs count as one, so a case is mirrored only if it has the time for this many pairs.
FEWEST_PAIRS_TO_MIRROR = 8
# A worker that is smaller than this has too little data for its pages to matter.
LEAST_BYTES_TO_MIRROR = 20e6

# A long turn samples for this long, in at most this many samples, so that its lead-in is not all of it.
LONG_TURN_S, MOST_IN_A_TURN = 0.005, 5
# A cache of 32 MB took this long to hold a side's data again. Half of it left a doubling at 1.8x.
# A GPU or a thread pool is slow after a switch too: on an H100, the second call of 1.5 ms still by 12%.
LEAD_IN_S = 0.01

# A time is compared with another by at least this many samples, so that it has a median.
COMPARED_SAMPLES = 3

# A side that is timed alone warms up and samples for this long, so that work in the background settles.
ALONE_WARMUP_S, ALONE_SAMPLING_S = 0.1, 0.03
# A call that does all its work itself is timed alone at once, before the core can change its speed.
SHORT_ALONE_WARMUP_S, SHORT_ALONE_SAMPLING_S = 0.005, 0.012

# A function that returns a coin's toss shows the same difference in so many processes once in 400 times.
OUTPUT_PROCESSES = 3

# A trial is taken again if benchctl was suspended during it, but a stalling machine must not go on for ever.
MOST_ATTEMPTS = 3

# Without --max-time, the cases of a comparison have this long each, which resolves a few percent.
SECONDS_PER_CASE = 5.0

# A case that has taken this long gets no further pair, unless `repeats` or --max-time asks for it.
MAX_CASE_TIME_S = 300.0

# Each fork server holds a copy of the libraries, so their number is bounded.
MOST_FORK_SERVERS = 4

# With 0.2 s a side in each, this many pairs find a change of a few percent of the call in one function.
PROFILED_PAIRS = 8

# A call this long, and this many times the sampling time, is made just twice in a trial.
SLOW_CALL_S, SLOW_SAMPLINGS = 2.0, 4
