"""`nki.typing`: annotations for kernel arguments. They have no effect."""

from typing import Self

__all__ = ["mutable_tensor", "tensor"]


class tensor:
    """`x: tensor` or `x: tensor[128, 512]`."""

    def __class_getitem__(cls, shape: object) -> type[Self]:
        return cls


class mutable_tensor(tensor):
    """An argument that the kernel writes."""
