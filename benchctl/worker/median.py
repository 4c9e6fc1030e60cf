"""The worker has its own median, because `statistics` takes longer to import than a worker to start."""


def median(values: list[float]) -> float:
    ordered = sorted(values)
    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2
