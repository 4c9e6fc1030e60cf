"""Benchmarks that run the same way on CPUs and GPUs.

The names in `__all__` and what the docs name are public. Everything else is internal.
"""

from benchctl.common.errors import Skip

__version__ = "0.1.0"
__all__ = ["Backend", "Case", "Format", "Peak", "Run", "Skip", "Trial", "Workload"]
__all__ += ["ab", "compare", "load", "load_rows", "run"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchctl.api import ab, compare, load, load_rows, run
    from benchctl.common.records import Case, Peak, Run, Trial
    from benchctl.common.workload import Backend, Format, Workload
else:
    _MODULES = {
        **dict.fromkeys(("ab", "compare", "load", "load_rows", "run"), "benchctl.api"),
        **dict.fromkeys(("Case", "Peak", "Run", "Trial"), "benchctl.common.records"),
        **dict.fromkeys(("Backend", "Format", "Workload"), "benchctl.common.workload"),
    }

    def __getattr__(name):
        # The names are imported on first use, because every worker imports this package and few need them.
        if name not in _MODULES:
            raise AttributeError(f"module 'benchctl' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_MODULES[name]), name)

    def __dir__():
        return __all__
