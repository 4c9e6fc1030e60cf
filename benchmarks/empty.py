"""A workload that does nothing, and imports nothing that would count as a worker's start."""


class Empty:
    def setup(self, backend):
        pass

    def run(self):
        pass
