"""Benchmarks that run the same way on CPUs and GPUs.

The names in `__all__` and what the docs name are public. Everything else is internal.
"""

from benchctl.errors import Skip

__version__ = "0.1.0"
__all__ = ["Backend", "Case", "Format", "Peak", "Run", "Skip", "Trial", "Workload"]
__all__ += ["ab", "compare", "load", "load_rows", "run"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchctl.api import ab, compare, load, load_rows, run
    from benchctl.records import Case, Peak, Run, Trial
    from benchctl.workload import Backend, Format, Workload
else:

    def __getattr__(name):
        # Every worker imports this package, and most need none of these names.
        if name not in __all__:
            raise AttributeError(f"module 'benchctl' has no attribute {name!r}")
        from importlib import import_module

        home = (
            "api"
            if name.islower()
            else "workload"
            if name in ("Backend", "Format", "Workload")
            else "records"
        )
        return getattr(import_module(f"benchctl.{home}"), name)

    def __dir__():
        return __all__
