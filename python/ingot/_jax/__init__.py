"""Makes Ingot a JAX platform. Every use of JAX's private names is in this package, and each part fails by itself."""

import os
import re
import socket
import warnings
from typing import Any

import jax

from ingot import _callbacks, _library
from ingot._jax import calls, lowering, tools
from ingot._jax.lowering import PLATFORM


def _cpu_devices() -> int:
    """As many as JAX's CPU platform has."""
    flags = re.findall(r"--xla_force_host_platform_device_count=(\d+)", os.environ.get("XLA_FLAGS", ""))
    count: int = jax.config.jax_num_cpu_devices
    return count if count >= 0 else int(flags[-1]) if flags else 1


def _network_options() -> dict[str, str]:
    """Under jax.distributed, the address for the others to connect to: the one that reaches the coordinator."""
    from jax._src import distributed

    coordinator = distributed.global_state.coordinator_address
    if not coordinator or PLATFORM not in (jax.config.jax_platforms or "").split(","):
        return {}
    host, _, port = coordinator.rpartition(":")
    # Every process must choose the same family. Connecting a datagram socket sends nothing.
    family, kind, _, _, address = min(socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_DGRAM))
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return {"address": probe.getsockname()[0]}


def _register_platform() -> None:
    from jax._src import xla_bridge

    def options() -> dict[str, Any]:
        return {"cpu_devices": _cpu_devices(), **_network_options()}

    # The priority is below the CPU's, so that installing Ingot does not change the default platform.
    xla_bridge.register_plugin(PLATFORM, priority=-1, library_path=_library.path(), options=options)
    _callbacks.install()


def initialize() -> None:
    parts = [
        (_register_platform, "the platform 'ingot'"),
        (lowering.register_special_functions, "its own special functions"),
        (lowering.register_linear_algebra, "matrix factorizations"),
        (lowering.borrow_cpu_rules, "primitives that are lowered only for the CPU"),
        (lowering.run_cpu_exports, "functions that were exported for the CPU"),
        (lowering.take_cpu_branches, "the CPU's branch of platform_dependent"),
        (lowering.register_collective_broadcast, "lax.pbroadcast"),
        (calls.register_callbacks, "callbacks and jax.debug.print"),
        (calls.register_buffer_callbacks, "buffer callbacks"),
        (calls.accept_ffi_handlers, "jax.ffi"),
        (tools.accept_donation, "donate_argnums"),
        (tools.show_optimized_programs, "as_text() of compiled functions"),
        (tools.estimate_lowered_programs, "cost_analysis() of lowered functions"),
        (tools.report_layouts, "the formats of compiled functions"),
        (tools.use_compilation_cache, "the persistent compilation cache"),
        (tools.share_by_dlpack, "DLPack"),
    ]
    for register, feature in parts:
        try:
            register()
        except Exception as error:
            warnings.warn(f"Ingot cannot provide {feature} with JAX {jax.__version__}: {error!r}", stacklevel=1)
            if register is _register_platform:
                return
