"""The arrays of torch, CuPy and JAX. Their values stay on their device wherever that is possible."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from benchctl.worker.inputs.arrays import Array


class TorchArray(Array):
    library = "torch"

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.device = value.device.type

    @property
    def xp(self) -> Any:
        return sys.modules["torch"]

    @property
    def class_name(self) -> str:
        return "Tensor" if type(self.value) is self.xp.nn.Parameter else super().class_name

    def flat(self) -> Any:
        tensor = self.value.detach().to_dense().resolve_conj().resolve_neg()
        tensor = tensor if tensor.is_cuda else tensor.cpu()  # An Apple GPU has no float64.
        return (self.xp.view_as_real(tensor) if tensor.is_complex() else tensor).contiguous().view(-1)

    def cast(self, values: Any, dtype: str) -> Any:
        return values.to(getattr(self.xp, dtype))

    def to_host(self, flat: Any) -> Any:
        return flat.cpu().numpy()

    def from_host(self, values: Any) -> Any:
        return self.xp.tensor(values, device=self.value.device if self.value.is_cuda else "cpu")

    def gpu_address(self, flat: Any) -> int | None:
        return int(flat.data_ptr()) if flat.is_cuda else None

    def storage(self) -> int:
        return int(self.value.untyped_storage().data_ptr()) if self._is_dense else id(self.value)

    @property
    def _is_dense(self) -> bool:
        return bool(self.value.layout == self.xp.strided)

    def copy(self) -> Array:
        return TorchArray(self.value.detach().clone().requires_grad_(self.value.requires_grad))

    def scaled(self, factor: float) -> Any:
        tensor = self.value.detach()
        has_arithmetic = tensor.dtype.itemsize > 1
        scaled = (tensor if has_arithmetic else tensor.float()) * factor
        return scaled.to(tensor.dtype).requires_grad_(self.value.requires_grad)

    def laid_out_alike(self, values: Any) -> Any:
        if not self._is_dense or values.stride() == self.value.stride() or 0 in self.value.stride():
            return values
        alike = values.new_empty_strided(self.shape, self.value.stride()).copy_(values.detach())
        return alike.requires_grad_(self.value.requires_grad)

    def widened(self, dtype: str) -> Array:
        form = {"copy": True, "memory_format": self.xp.contiguous_format}
        return TorchArray(self.value.detach().to(getattr(self.xp, dtype), **form))

    def as_argument(self, widened: Array) -> Any:
        return widened.value.requires_grad_(self.value.requires_grad)

    def wide_context(self) -> AbstractContextManager[Any]:
        if not (self.value.is_cuda and self.dtype == "float32" and self.xp.backends.cudnn.allow_tf32):
            return nullcontext()
        from benchctl.worker.inputs.convolutions import ConvolvingInTf32

        context: AbstractContextManager[Any] = ConvolvingInTf32()
        return context

    def spoil(self) -> None:
        if self._is_dense:
            with self.xp.inference_mode(self.value.is_inference()):
                self.value.data.fill_(self._spoiling_value)


class CupyArray(Array):
    library, device = "CuPy", "cuda"

    @property
    def xp(self) -> Any:
        return sys.modules["cupy"]

    def flat(self) -> Any:
        row = self.xp.ascontiguousarray(self.value).reshape(-1)
        return row.view(row.real.dtype) if row.dtype.kind == "c" else row

    def to_host(self, flat: Any) -> Any:
        return flat.get()

    def from_host(self, values: Any) -> Any:
        return self.xp.asarray(values)

    def gpu_address(self, flat: Any) -> int | None:
        return int(flat.data.ptr)

    def storage(self) -> int:
        return int(self.value.data.mem.ptr)

    def scaled(self, factor: float) -> Any:
        return self.value * self.value.dtype.type(factor)

    def widened(self, dtype: str) -> Array:
        return CupyArray(self.value.astype(dtype, order="C"))

    def spoil(self) -> None:
        self.value.fill(self._spoiling_value)


class JaxArray(Array):
    """JAX would compile each step of a comparison, so its values are read through NumPy."""

    library = "JAX"

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.device = "cpu" if value.is_deleted() else next(iter(value.devices())).platform

    def copy(self) -> Array:
        return JaxArray(self.value.copy())

    def scaled(self, factor: float) -> Any:
        return self.value * factor

    def laid_out_alike(self, values: Any) -> Any:
        return values

    def as_argument(self, widened: Array) -> Any:
        return sys.modules["jax"].device_put(widened.value, self.value.sharding)

    def wide_context(self) -> AbstractContextManager[Any]:
        jax = sys.modules["jax"]
        enable = getattr(jax, "enable_x64", None) or jax.experimental.enable_x64
        context: AbstractContextManager[Any] = enable(True)
        return context

    def spoil(self) -> None:
        """A JAX array cannot be written to, and no JAX function leaves part of its output unwritten."""


_CLASSES = {("torch", "Tensor"): TorchArray, ("cupy", "ndarray"): CupyArray, ("jax", "Array"): JaxArray}


def array_of(value: object) -> Array | None:
    """Returns None for anything but one of these libraries' arrays of numbers."""
    if isinstance(value, np.ndarray):
        return Array(value) if value.dtype.kind in "biufc" or "float" in value.dtype.name else None
    for (module, name), wrapper in _CLASSES.items():
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            is_key = str(getattr(value, "dtype", "")).startswith("key<")  # A key of JAX's has no values.
            return None if is_key else wrapper(value)
    return None
