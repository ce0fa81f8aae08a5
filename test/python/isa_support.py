"""Hand-written `isa` IR for tests: single bundles to validate, and programs to run."""

import numpy as np

import neuron_mlir
from neuron_mlir.arch import DATAPATH_ENGINES, get_target, overriding_target
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.dialects.isa import StreamOp
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.wire.validation import Validator

ENGINES = {engine.external_name.lower(): engine for engine in DATAPATH_ENGINES}
TILE_STEP = 0x1000

_CONTEXT = make_context()


def op(name, *field_sets, **fields):
    """The text of an op. Later fields replace earlier ones."""
    merged = {key: value for given in (*field_sets, fields) for key, value in given.items()}
    return f"isa.{name} " + ", ".join(f"{key} = {value}" for key, value in merged.items())


def module_of(streams, arguments=None):
    arguments = arguments or {}
    signature = ", ".join(f"{name}: {kind}" for name, kind in arguments.items())
    settings = f"table = {list(range(len(arguments) + 1))}, version = 2"
    lines = [f"func.func @k({signature}) {{", f"isa.program({', '.join(arguments)}) {settings} {{"]
    for engine, ops in streams.items():
        lines += [f"isa.stream engine = {engine} {{", *ops, "}"]
    return read_module(_CONTEXT, "\n".join([*lines, "}", "return", "}"]).encode(), "k.mlir")


def encoded(*ops):
    (stream,) = (op for op in module_of({"sync": ops}).walk() if isinstance(op, StreamOp))
    return [op.emitted() or op.encode() for op in stream.body.ops]


def violations(*ops, engine="vector", generation=4):
    verdicts = Validator(INSTRUCTION_SET, ENGINES[engine], generation).stream_violations(
        encoded(*ops)
    )
    return [violation for broken in verdicts for violation in broken]


def broken(*ops, **where):
    """Each rule that the ops break, as "RULE field", in the order of the report."""
    return ", ".join(dict.fromkeys(f"{v.rule} {v.field}" for v in violations(*ops, **where)))


def compiled(streams, arguments=None, arch="trn3"):
    with overriding_target(get_target(arch)):
        return neuron_mlir.compile(module_of(streams, arguments))


def at(tile, offset=0):
    """Where `execute` keeps its array number `tile`, counting from 1."""
    return f"sbuf<0, {tile * TILE_STEP + offset:#x}>"


def row(tile, count):
    return f"{at(tile)} step [1] num [{count}]"


def execute(ops, *arrays, arch="trn3"):
    """Load 2-D arrays into SBUF, run the ops one after another, and return the arrays as left.

    An op runs on the Vector engine, unless it is given as (engine, op).
    """
    held = [np.ascontiguousarray(array).view(np.uint8).copy() for array in arrays]
    loads, stores = [], []
    for number, array in enumerate(held, 1):
        partitions, run = array.shape
        hbm, sbuf = (f"var<{number}, 0>", run), (at(number), 0x40000)
        loads.append(_transfer(hbm, sbuf, partitions, run))
        stores.append(_transfer(sbuf, hbm, partitions, run))
    streams = {}
    for turn, entry in enumerate([*loads, *ops, *stores, ("sync", "isa.nop debug_hint = 0")]):
        engine, text = entry if isinstance(entry, tuple) else ("vector", entry)
        is_dma = text.startswith("isa.dma_direct2d")
        done = "sem_increment = 1" if is_dma else "update_mode = increment"
        wait = f"wait_mode = ge, semaphore_value = {turn}"
        streams.setdefault(engine, []).append(f"{text}, {wait}, {done}")
    kinds = (f'memref<{len(array)}x{array.shape[1]}xui8, "hbm">' for array in held)
    compiled(streams, {f"%a{n}": kind for n, kind in enumerate(kinds)}, arch).run(*held)
    return [after.view(before.dtype) for after, before in zip(held, arrays, strict=True)]


def _transfer(src, dst, partitions, run):
    fields = {"in_dtype": "uint8", "out_dtype": "uint8"}
    for side, (start, step) in (("src", src), ("dst", dst)):
        fields |= {
            f"{side}_start_addr": start,
            f"{side}_step_elem": [step, 1],
            f"{side}_num_elem": [partitions, 1],
            f"{side}_elem_size": run,
        }
    return "sync", op("dma_direct2d", fields)
