"""NEFF packages that tests build for themselves."""

import io
import json
import struct
import tarfile

import numpy as np
from isa_support import encoded

KEYS = {"tensor": "pe", "scalar": "act", "vector": "dve", "gpsimd": "pool", "sync": "sp"}
PARTITION = 0x40000


def tensor(kind, dtype, *shape):
    return {"type": kind, "dtype": np.dtype(dtype).name, "tf_shape": shape}


def side(which, name, sizes, steps, dtype="float32", off=0):
    given = {"": name, "_sizes": sizes, "_steps": [1, *steps], "_dtype": dtype, "_off": off}
    return {which + key: value for key, value in given.items()}


def load(name, rows, run, to=0, off=0, dtype="float32"):
    hbm = side("from", name, [run, rows], [run], dtype, off)
    return {"op": "copy"} | hbm | side("to", "SB", [run, rows], [PARTITION], dtype, to)


def store(name, rows, run, at=0, off=0, dtype="float32"):
    sbuf = side("from", "SB", [run, rows], [PARTITION], dtype, at)
    return {"op": "copy"} | sbuf | side("to", name, [run, rows], [run], dtype, off)


def trigger(number, after=None, queue="q"):
    """Transfer n posts 16 to the semaphore 8 + n."""
    return f'isa.dma_trigger dma_queue_name = "{queue}", block_id = {number}' + waiting(after)


def waiting(after):
    text = ", wait_mode = ge, wait_idx = {}, semaphore_value = {}"
    return text.format(*after) if after else ""


def end(semaphore):
    return "isa.nop debug_hint = 0" + waiting((semaphore, 16))


def core(streams, variables, transfers=(), files=None, **declared):
    """The files of one core. Its variables count from 1, and each transfer is a list."""
    definition = {"var": {"SB": {"type": "state-buffer", "var_id": 0}}} | declared
    for id, (name, entry) in enumerate(variables.items(), 1):
        if "dtype" in entry:
            size = int(np.prod(entry["tf_shape"])) * np.dtype(entry["dtype"]).itemsize
            entry = {"type": entry["type"], "size": size}
        definition["var"][name] = entry | {"var_id": id}
    dma = [{"id": n, "queue": "q", "semaphore": 8 + n, "desc": d} for n, d in enumerate(transfers)]
    members = {"tensor_map.json": variables, "def.json": definition}
    members["act_info.json"] = {
        "act_func_sets": [{"name": "set", "bkt_bin": "b", "ctrl_bin": "c", "profile_json": "p"}]
    }
    for engine, key in KEYS.items():
        definition |= {key: f"{key}0.json", f"{key}_instr": f"{key}0.bin"}
        definition |= {f"{key}_asm_dbg": [f"{key}.asm"], f"{key}_dbg": [f"{key}.backend"]}
        members[f"{key}0.bin"] = b"".join(encoded(*streams.get(engine, ())))
        members[f"{key}0.json"] = {"dma": dma * (key == "sp"), "activation_function_sets": ["set"]}
    return members | (files or {})


def package(*cores, target="cayman"):
    graphs = [{"definition": f"sg0{n}/def.json"} for n in range(len(cores))]
    members = {"kelf-0.json": {"target": target, "graphs": graphs}}
    members |= {f"sg0{n}/{name}": data for n, c in enumerate(cores) for name, data in c.items()}
    with tarfile.open(fileobj=(payload := io.BytesIO()), mode="w:gz") as archive:
        for name, data in members.items():
            data = data if isinstance(data, bytes) else json.dumps(data).encode()
            (member := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    padded = payload.getvalue() + bytes(-payload.tell() % 10240)
    return struct.pack("<QQQ", 2, 1024, len(padded)).ljust(1024, b"\0") + padded
