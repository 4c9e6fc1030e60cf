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
# A long turn begins with a lead-in: untimed calls for this long, which a cache of 32 MB needs to hold the
# side's data again. With half as long a lead-in, a call that does twice the work measures only 1.8x.
# A GPU or a thread pool is slow after a switch too: on an H100, the second call of 1.5 ms still by 12%.
LEAD_IN_S = 0.01
# A lead-in costs at least one call, so it is left out where preparing a call takes longer than this.
MOST_LEAD_IN_S = 0.1

# A time is compared with another by at least this many samples, so that it has a median.
COMPARED_SAMPLES = 3

# A side that is timed alone warms up and samples for this long, so that work in the background settles.
ALONE_WARMUP_S, ALONE_SAMPLING_S = 0.1, 0.03
# A call that does all its work itself is timed alone at once, before the core can change its speed.
SHORT_ALONE_WARMUP_S, SHORT_ALONE_SAMPLING_S = 0.005, 0.012

# Outputs differ only if this many processes show the same difference. A coin's toss does so once in 400.
OUTPUT_PROCESSES = 3

# An output is saved whole up to this many values, of 8 bytes or so. --check-outputs is worth more room.
MOST_VALUES_COMPARED, MOST_VALUES_DEMANDED = 1 << 21, 1 << 27

# A fault in one call of ten escapes this many checks once in a thousand times.
CHECKED_CALLS = 66
# Under --check-outputs, those calls end sooner once they have taken this long, or this much disk.
MOST_CHECKING_S, MOST_SAVED_BYTES = 2.0, 250e6
# Besides its timed calls, a side is checked on inputs times each of these factors, under this many seeds.
INPUT_FACTORS, SEEDS_PER_FACTOR = (1, -1, 0.01, 10, 100, -100), 2
# Two negated arguments may cancel, as in a product, so up to this many are also negated one at a time.
MOST_NEGATED_ALONE = 6
# Sides set up at the same time while their inputs take no more than this, since making those takes more.
MOST_BYTES_SET_UP_TOGETHER = 4e9

# A case is measured if its code is at most this many calls away from a change, although it did not run that.
NEAR_PATH_STEPS = 2
# Where a longer path leads to a change, the traced run is long-lived, and lasts at least this long.
LEAST_TRACED_LIFE_S = 0.1
# A case is measured after all if its sides' quickest calls stay this far apart in so many brief tries.
BRIEF_FACTOR, BRIEF_TRIES = 1.25, 8
# Tracing alone can set two processes' calls this far apart.
BRIEF_SLACK_S = 2e-7
# Calls this long get no such tries if the single ones that they have made are within this factor.
LONG_BRIEF_CALL_S, SINGLE_CALL_FACTOR = 0.05, 2.0

# A trial is taken again if benchctl was suspended during it, but a stalling machine must not go on for ever.
MOST_ATTEMPTS = 3

# Without --max-time, the cases of a comparison have this long each, which resolves a few percent.
SECONDS_PER_CASE = 5.0
# What decided cases save makes a share no longer than this, or one case would use up a large suite's time.
LONGEST_SHARE_S = 15.0

# A case whose estimate is beyond the threshold gets this many shares of the time, which halves its interval.
SUSPECT_SHARES = 4
# If such a case is too slow for that, it gets this many times its least rounds, or MAX_CASE_TIME_S.
SLOW_SUSPECT_FACTOR = 2
# If most of its time goes on set-ups, it gets fewer, which comes to about as many set-ups as asv makes.
SET_UP_SUSPECT_FACTOR = 1.4
# A machine is busy if this share of the time goes on waiting for a core. The other programs also evict a
# workload's data, which no count of waits shows, so a case that would end unclear there gets more shares.
BUSY_SHARE, CROWDED_SHARES = 0.33, 2
# At most this share of a pair's time is excused as waiting for a core, so that `ab` ends on any machine.
MOST_EXCUSED_SHARE = 0.75

# In a long-lived pair, no side samples for longer than this, however fast the others are.
LONGEST_LIFE_S = 3.0
# Its long turns last this long, in at most this many samples, so that few calls fall into untimed lead-ins.
LONG_LIVED_TURN_S, MOST_IN_A_LONG_LIVED_TURN = 0.1, 100
# Its sampling is no part of the user's `timeout`, which is extended by enough for a busy machine.
LONG_LIFE_TIMEOUT_S = 10.0

# A case that has taken this long gets no further pair, unless `repeats` or --max-time asks for it.
MAX_CASE_TIME_S = 300.0

# Each fork server holds a copy of the libraries, so the number that start together is bounded.
MOST_FORK_SERVERS = 8
# Pairs start in waves if one takes this long to start. Quicker ones gain little, and could not be mirrored.
LEAST_START_FOR_WAVE_S = 0.4
# Waves and jobs together take no more than this share of the free memory, since a brief run may miss a peak.
USABLE_MEMORY_SHARE = 0.6
# After the least rounds, a round goes on for this share of the time that its fork server took to start.
ROUND_PER_SERVER_START = 0.5

# With 0.2 s a side in each, this many pairs find a change of a few percent of the call in one function.
PROFILED_PAIRS = 8

# A call this long, and this many times the sampling time, is made just twice in a trial.
SLOW_CALL_S, SLOW_SAMPLINGS = 2.0, 4
