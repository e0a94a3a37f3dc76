"""Turns LLVM IR into machine code for this processor, and remembers it for the life of the process."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as llvm

from buffon.compiler.backend.lower import lower
from buffon.compiler.graph import Region

_RUN = ctypes.CFUNCTYPE(
    ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64
)
_REMEMBERED = 256

_lock = threading.Lock()
_cache: OrderedDict[tuple[str, int], MachineCode] = OrderedDict()
if os.name == "posix":  # a child must not inherit LLVM in the middle of another thread's compilation
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@dataclass(frozen=True)
class MachineCode:
    run: Any  # see `lower.py`; ctypes releases the GIL during the call
    width: int
    frame_bytes: int
    engine: Any  # owns the memory that `run` points into


@functools.cache
def _features() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_features()


def register_width() -> int:
    """How many doubles one vector register holds."""
    features = _features()
    return 8 if features.get("avx512f") else 4 if features.get("avx2") else 2


def machine_code(graph: Region, text: str, outside: list[Any], width: int) -> MachineCode:
    """`text` and `outside` are the graph's listing."""
    with _lock:
        if (text, width) not in _cache:
            _cache[text, width] = _assemble(*lower(graph, outside, width), width)
            if len(_cache) > _REMEMBERED:
                _cache.popitem(last=False)
        _cache.move_to_end((text, width))
        return _cache[text, width]


def _assemble(ir: str, frame_bytes: int, width: int) -> MachineCode:
    features = _features().flatten()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(llvm.get_host_cpu_name(), features, opt=2, jit=True)
    module = llvm.parse_assembly(ir)
    module.verify()
    # The IR is fused and shared already. LLVM's full pipeline takes several times as long, and its
    # instruction combiner narrows masks to bits, which machines without mask registers must repack.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_dead_code_elimination_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return MachineCode(_RUN(engine.get_function_address("run")), width, frame_bytes, engine)
