"""The CUDA driver's side: graphs, and what it knows of their kernels.

CuPy captures and instantiates in one call and shows nothing of a graph, so this uses cuda-bindings.
"""

from collections.abc import Callable, Mapping
from time import perf_counter_ns
from typing import Any

from cuda.bindings import driver as cu

_FUNCTION_ATTRIBUTES = {
    "local_bytes": cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
    "registers": cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NUM_REGS,
    "static_shared_bytes": cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
}
_CLUSTER_SETTINGS = {
    cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: 1,
    cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE: int(
        cu.CUclusterSchedulingPolicy.CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING
    ),
}


def _checked(returned: tuple[Any, ...]) -> Any:
    """The last value that a driver call returned."""
    if returned[0]:
        raise RuntimeError(f"the CUDA driver reports {returned[0].name}")
    return returned[-1]


class Graph:
    """The work that `enqueue` puts on `stream`, captured and instantiated. Both steps are timed."""

    def __init__(self, enqueue: Callable[[], object], stream: int) -> None:
        self._stream = cu.CUstream(stream)
        mode = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        start_ns = perf_counter_ns()
        _checked(cu.cuStreamBeginCapture(self._stream, mode))
        try:
            enqueue()
        finally:  # A stream left capturing would fail every later trial of this process.
            ended = cu.cuStreamEndCapture(self._stream)
        self._graph = _checked(ended)
        captured_ns = perf_counter_ns()
        self._executable = _checked(cu.cuGraphInstantiate(self._graph, 0))
        self.instantiate_us = (perf_counter_ns() - captured_ns) / 1e3
        self.capture_us = (captured_ns - start_ns) / 1e3

    def replay(self) -> None:
        _checked(cu.cuGraphLaunch(self._executable, self._stream))

    def close(self) -> None:
        _checked(cu.cuGraphExecDestroy(self._executable))
        _checked(cu.cuGraphDestroy(self._graph))

    def describe(self, labels: Mapping[str, str]) -> dict[str, Any]:
        """The nodes, and each kernel's resources under the label that its name has in `labels`."""
        status, nodes, count = cu.cuGraphGetNodes(self._graph, _checked(cu.cuGraphGetNodes(self._graph)))
        _checked((status,))
        types = [_checked(cu.cuGraphNodeGetType(node)) for node in nodes]
        kernel_type = cu.CUgraphNodeType.CU_GRAPH_NODE_TYPE_KERNEL
        kernels = [node for node, kind in zip(nodes, types, strict=True) if kind == kernel_type]
        flag = cu.CUkernelNodeAttrID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
        launches = [_checked(cu.cuGraphKernelNodeGetParams(node)) for node in kernels]
        return {
            "nodes": count,
            "kernel_nodes": len(kernels),
            "node_types": [int(kind) for kind in types],
            "cooperative": [
                _checked(cu.cuGraphKernelNodeGetAttribute(node, flag)).cooperative for node in kernels
            ],
            "resources": {
                labels[_checked(cu.cuFuncGetName(launch.func)).decode()]: _resources(launch)
                for launch in launches
            },
        }


def _resources(launch: Any) -> dict[str, int]:
    function, shared_bytes = launch.func, launch.sharedMemBytes
    return {
        "active_blocks_per_sm": active_blocks_per_sm(int(function), launch.blockDimX, shared_bytes),
        "dynamic_shared_bytes": shared_bytes,
        **{
            name: _checked(cu.cuFuncGetAttribute(key, function)) for name, key in _FUNCTION_ATTRIBUTES.items()
        },
    }


def active_blocks_per_sm(function: int, threads: int, shared_bytes: int) -> int:
    handle = cu.CUfunction(function)
    return int(_checked(cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(handle, threads, shared_bytes)))


def has_clusters(device: int) -> bool:
    key = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH
    return bool(_checked(cu.cuDeviceGetAttribute(key, _checked(cu.cuDeviceGet(device)))))


def admit_cluster(function: int, blocks: int, threads: int) -> bool:
    """Prepare the function for launches as a cluster, and say whether this card can hold one."""
    handle = cu.CUfunction(function)
    for key, value in _CLUSTER_SETTINGS.items():
        _checked(cu.cuFuncSetAttribute(handle, key, value))
    launch = cu.CUlaunchConfig()
    launch.gridDimX, launch.gridDimY, launch.gridDimZ = blocks, 1, 1
    launch.blockDimX, launch.blockDimY, launch.blockDimZ = threads, 1, 1
    answer = cu.cuOccupancyMaxActiveClusters(handle, launch)
    return bool(answer[0] != cu.CUresult.CUDA_ERROR_INVALID_CLUSTER_SIZE and _checked(answer))
