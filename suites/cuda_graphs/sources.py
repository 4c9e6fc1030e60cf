"""The text and the compiler options of each family's kernels."""

from importlib.resources import files

from .tiling import Family, Tiling

_HEADER = "phases.cuh"
# At 32 registers a multiprocessor holds all the threads that it can, and at 40 the six blocks that its
# shared memory allows at W=8192. One more would shrink the slabs, and so change the graph.
_FILES_AND_OPTIONS: dict[Family, tuple[str, tuple[str, ...]]] = {
    "local_recompute": ("local_recompute.cu", ("--maxrregcount=32",)),
    "retained": ("retained.cu", ("--maxrregcount=40", "-DPER_ROW=0")),
    "row_retained": ("retained.cu", ("--maxrregcount=32", "-DPER_ROW=1")),
    "cluster": ("cluster.cu", ()),
}


def source(family: Family) -> str:
    """With the header pasted in, because CuPy's cache of compiled code does not look into includes."""
    header, kernels = (
        files(__package__).joinpath(name).read_text() for name in (_HEADER, _FILES_AND_OPTIONS[family][0])
    )
    return kernels.replace(f'#include "{_HEADER}"', header)


def compiler_options(family: Family, tiling: Tiling) -> tuple[str, ...]:
    shape = (f"-DCOLUMNS={tiling.columns}", f"-DTILE_COLUMNS={tiling.width}", f"-DTHREADS={tiling.threads}")
    return ("--std=c++17", *shape, *_FILES_AND_OPTIONS[family][1])
