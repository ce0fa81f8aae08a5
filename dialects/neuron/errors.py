"""Verifier failures that keep their diagnostic code."""

from xdsl.utils.exceptions import VerifyException


class InvalidIR(VerifyException):
    def __init__(self, message: str, code: str = "invalid-ir") -> None:
        super().__init__(message)
        self.code = code
