"""Reading and writing whole files, with errors that name them."""

import os
import secrets
import shutil
from os import PathLike
from pathlib import Path

from neuron_mlir.diagnostics import Error, SourceLine


def read_bytes(path: str | PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as reason:
        raise _failure("read", path, reason) from None


def write_bytes(path: str | PathLike[str], data: bytes) -> None:
    """Write all of `data` or nothing: a failure leaves an existing file as it was."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(data)  # a device or a pipe, which cannot be replaced
            return
        target = Path(path).resolve()
        draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
        try:
            draft.touch()
            if target.exists():
                target.open("ab").close()  # a rename would get past a read-only file's protection
                shutil.copymode(target, draft)
            draft.write_bytes(data)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as reason:
        raise _failure("write", path, reason) from None


def make_directory(path: str | PathLike[str]) -> None:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as reason:
        raise _failure("create", path, reason) from None


def _failure(action: str, path: str | PathLike[str], reason: OSError) -> Error:
    return Error(f"cannot {action} this: {reason.strerror}", "file", (SourceLine(str(path)),))
