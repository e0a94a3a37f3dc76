"""Turns LLVM IR into machine code for this processor, and remembers it in this process and on disk."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from buffon.compiler.backend import cache
from buffon.compiler.backend.lower import lower
from buffon.compiler.graph import Region

_RUN = ctypes.CFUNCTYPE(
    ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64
)
_REMEMBERED = 256
_HEADER_BYTES = 8  # of an entry in the cache: the size of a frame, before the object file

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
            _cache[text, width] = _build(graph, text, outside, width)
            if len(_cache) > _REMEMBERED:
                _cache.popitem(last=False)
        _cache.move_to_end((text, width))
        return _cache[text, width]


def _build(graph: Region, text: str, outside: list[Any], width: int) -> MachineCode:
    features, triple, cpu = _features().flatten(), llvm.get_process_triple(), llvm.get_host_cpu_name()
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=2, jit=True)
    key = cache.key_for(text, width, triple, cpu, features, llvm.llvm_version_info, llvmlite.__version__)
    entry = cache.read(key)
    if entry is None:
        ir, frame_bytes = lower(graph, outside, width, max(width // register_width(), 1))
        entry = int(frame_bytes).to_bytes(_HEADER_BYTES) + _object_file(ir, machine)
        cache.write(key, entry)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(entry[_HEADER_BYTES:]))
    engine.finalize_object()
    run = _RUN(engine.get_function_address("run"))
    return MachineCode(run, width, int.from_bytes(entry[:_HEADER_BYTES]), engine)


def _object_file(ir: str, machine: Any) -> bytes:
    module = llvm.parse_assembly(ir)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # The IR is fused and shared already. LLVM's full pipeline takes several times as long, and its
    # instruction combiner narrows masks to bits, which machines without mask registers must repack.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_dead_code_elimination_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    code: bytes = machine.emit_object(module)
    return code
