"""`doctor` measures a machine's noise by timing this workload."""


class Loop:
    """A call takes about a millisecond, all of it in the interpreter."""

    def setup(self, backend: object) -> None:
        pass

    def run(self) -> int:
        total = 0
        for number in range(20_000):
            total += number * number
        return total
