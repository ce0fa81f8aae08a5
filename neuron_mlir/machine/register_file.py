"""The registers of one engine's sequencer."""

from neuron_mlir.diagnostics import Error
from neuron_mlir.wire.addresses import AddressMode, mode_of

MODULUS = 1 << 32


class Registers:
    def __init__(self) -> None:
        self._values: dict[int, int] = {}
        self.loaded: dict[int, tuple[int, ...]] = {}
        """For messages: the last few values from memory that went into each register."""
        self._loads = 0

    def __getitem__(self, number: int) -> int:
        if number not in self._values:
            raise Error(f"register {number} is read before it is set", "undefined-register")
        return self._values[number]

    def __setitem__(self, number: int, value: int) -> None:
        self._values[number] = value % MODULUS
        self.loaded[number] = ()

    def derive(self, number: int, value: int, *sources: int) -> None:
        """Set a register to a value that was computed from others."""
        loaded = [each for source in sources for each in self.loaded[source]]
        self[number] = value
        self.loaded[number] = tuple(loaded[-3:])

    def load(self, number: int, value: int) -> None:
        """Set a register to a value from memory."""
        self[number], self.loaded[number] = value, (value,)
        self._loads += 1

    def snapshot(self) -> object:
        """Two are equal if the values are, and none came from memory in between."""
        return self._loads, self._values.copy()

    def forget(self, number: int) -> None:
        self._values.pop(number, None)

    def address(self, number: int) -> int:
        """Its value as a plain ADDR4. With a top bit set, it would read as another form."""
        if mode_of(value := self[number]) != AddressMode.IMMEDIATE:
            message = f"register {number} holds {value:#x}, which lies outside SBUF and PSUM"
            raise Error(message, "out-of-bounds")
        return value
