"""The host's time for one call of `pixel` on a CUDA GPU, beside that of a copy.

    python benchmarks/reductions_host.py CACHE [--before FOLDER]

A sample is a burst of calls that does not wait for the GPU, and is too short to fill its queue. The two
take turns in one process. With --before, exits with 1 if `pixel` takes over half the time that it took.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import earlier

SIZES = (1, 1024, 4, 32, 32)  # A kernel of about 10 us.
BURST, TURNS, MOST_SHARE = 100, 100, 0.5


def host_microseconds(cache):
    import torch

    from benchctl_suites.reductions import reference
    from benchctl_suites.reductions.tuned import pixel

    x = torch.randn(SIZES, dtype=torch.bfloat16, device="cuda")
    calls = {"pixel": lambda: pixel(x, cache), "copy": x.clone}
    samples = {name: [] for name in calls}
    for _ in range(TURNS):
        for name, call in calls.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(BURST):
                call()
            samples[name].append((time.perf_counter() - start) / BURST)
    reference.check(x, pixel(x, cache))
    return {name: 1e6 * median(each) for name, each in samples.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cache", type=Path, help="a reductions.json")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    earlier.add_option(parser)
    options = parser.parse_args()
    if options.worker:
        return print(json.dumps(host_microseconds(str(options.cache))))
    pixel_us = {}
    for version, env in earlier.versions(options.before).items():
        found = json.loads(
            subprocess.check_output([sys.executable, __file__, options.cache, "--worker"], env=env)
        )
        print(f"{version:<7} pixel {found['pixel']:5.1f} us  copy {found['copy']:5.1f} us")
        pixel_us[version] = found["pixel"]
    if not options.before:
        return 0
    share = pixel_us["now"] / pixel_us["before"]
    print(f"{share:.2f} of the time before: {'ok' if share <= MOST_SHARE else 'MISSED'}")
    return int(share > MOST_SHARE)


if __name__ == "__main__":
    sys.exit(main())
