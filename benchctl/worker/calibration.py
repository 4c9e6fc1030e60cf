"""The workload by which `doctor` measures a machine's noise."""


class Loop:
    """About a millisecond of the interpreter's time."""

    def setup(self, backend: object) -> None:
        pass

    def run(self) -> int:
        total = 0
        for number in range(20_000):
            total += number * number
        return total
