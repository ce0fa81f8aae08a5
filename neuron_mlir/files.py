"""Reading and writing whole files, with errors that name them."""

import os
import secrets
import shutil
import stat
from os import PathLike
from pathlib import Path

from neuron_mlir.diagnostics import Error
from neuron_mlir.sources import SourceLine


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


class FileUses:
    """The files of one command, so that no output replaces an input or another output."""

    def __init__(self) -> None:
        self._uses: dict[object, tuple[str, str]] = {}
        """For each identity of a file, what is done with it and under which name."""

    def reads(self, path: str | PathLike[str], reader: str) -> None:
        if os.path.isfile(path):
            self._uses.update(dict.fromkeys(_identities(path), (f"{reader} reads", str(path))))

    def writes(self, path: str | PathLike[str], writer: str) -> None:
        """Refuse a file that has another use so far."""
        own = f"{writer} writes", str(path)
        for identity in _identities(path):
            if (other := self._uses.setdefault(identity, own)) != own:
                use, name = other
                alias = f" as {name}" * (name != str(path))
                message = f"{writer} would replace this file, which {use}{alias}; give another name"
                raise Error(message, "usage", (SourceLine(str(path)),))


def _identities(path: str | PathLike[str]) -> list[object]:
    """What is the same under any name or link. A device or a pipe has no contents to lose."""
    try:
        status = os.stat(path)
    except OSError:  # it is yet to be made
        return [os.path.realpath(path)]
    is_file = stat.S_ISREG(status.st_mode)
    return [os.path.realpath(path), (status.st_dev, status.st_ino)] if is_file else []


def _failure(action: str, path: str | PathLike[str], reason: OSError) -> Error:
    return Error(f"cannot {action} this: {reason.strerror}", "file", (SourceLine(str(path)),))
