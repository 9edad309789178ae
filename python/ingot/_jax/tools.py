"""What JAX offers only on platforms that it knows by name."""

import ctypes
from typing import Any

import jax
import numpy as np

from ingot import _library
from ingot._jax.lowering import PLATFORM


def accept_donation() -> None:
    from jax._src.interpreters import mlir as private_mlir

    private_mlir._platforms_with_donation.append(PLATFORM)


def show_optimized_programs() -> None:
    """The plugin's own call for this would have to give XLA's HLO."""
    from jax._src.interpreters import pxla

    original = pxla.MeshExecutable.as_text

    def as_text(self: Any) -> Any:
        executable = self.xla_extension_executable()
        if executable.client.platform != PLATFORM:
            return original(self)
        text = ctypes.c_char_p()
        _library.check(_library.load().ingot_optimized_text(executable.fingerprint, ctypes.byref(text)))
        return (text.value or b"").decode(errors="replace")

    pxla.MeshExecutable.as_text = as_text


def estimate_lowered_programs() -> None:
    from jax._src.interpreters import pxla

    original = pxla.MeshComputation.cost_analysis

    def cost_analysis(self: Any) -> Any:
        return self.compile().cost_analysis() if self.compile_args["backend"].platform == PLATFORM else original(self)

    pxla.MeshComputation.cost_analysis = cost_analysis


def report_layouts() -> None:
    """jaxlib would look for them in XLA's HLO."""
    from jax._src import stages
    from jax.experimental.layout import Layout

    def row_major(arrays: Any) -> list[Layout]:
        return [Layout(tuple(range(len(getattr(x, "shape", ())))), ()) for x in arrays]

    def with_layouts(original: Any) -> property:
        def formats(self: Any) -> Any:
            executable = self._executable
            if executable.xla_extension_executable().client.platform == PLATFORM:
                executable._xla_in_layouts = row_major(executable.in_avals)
                executable._xla_out_layouts = row_major(executable.out_avals)
            return original.fget(self)

        return property(formats)

    for name in ("input_formats", "output_formats"):
        setattr(stages.Compiled, name, with_layouts(getattr(stages.Compiled, name)))


def use_compilation_cache() -> None:
    from jax._src import compilation_cache

    original = compilation_cache.is_cache_used

    class AsCpu:
        platform = "cpu"
        runtime_type = "pjrt_ifrt"

    compilation_cache.is_cache_used = lambda backend: original(AsCpu() if backend.platform == PLATFORM else backend)


def _is_on_host(device: Any) -> bool:
    return device.platform == PLATFORM and device.device_kind in ("Ingot cpu", "Ingot interpreter")


def share_by_dlpack() -> None:
    """jaxlib trades capsules only for its CPU platform's arrays, so those stand between, on the same memory."""
    from jax._src import array, dlpack, xla_bridge

    describe, export, place = array.ArrayImpl.__dlpack_device__, array.ArrayImpl.__dlpack__, dlpack._place_array

    def is_ours(x: Any) -> bool:
        return len(x.sharding.device_set) == 1 and _is_on_host(next(iter(x.sharding.device_set)))

    def exported(self: Any, **options: Any) -> Any:
        if is_ours(self):
            with jax.transfer_guard("allow"):
                self = jax.device_put(np.asarray(self), jax.local_devices(backend="cpu")[0], may_alias=True)
        return export(self, **options)

    def placed(x: Any, device: Any, source: Any, copy: Any, *rest: Any) -> Any:
        target = device or xla_bridge.local_devices()[0]
        if source.platform != "cpu" or not _is_on_host(target):
            return place(x, device, source, copy, *rest)
        return place(_borrowed(x, target), device, target, copy, *rest)

    array.ArrayImpl.__dlpack__ = exported
    array.ArrayImpl.__dlpack_device__ = lambda x: (dlpack.DLDeviceType.kDLCPU, 0) if is_ours(x) else describe(x)
    dlpack._place_array = placed


def _borrowed(x: Any, device: Any) -> Any:
    from jax._src.lib import _jax

    if not np.asarray(x).flags.c_contiguous or x.size == 0:
        return jax.device_put(np.asarray(x), device)
    return _jax.dlpack_managed_tensor_to_buffer(x.__dlpack__(), device, None, False)
