"""A parser that gives every op its line, and every fault a message."""

import re
from bisect import bisect_right
from itertools import accumulate

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Operation
from xdsl.parser import ParserState
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken

from neuron_mlir import progress
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron.locations import line_location
from neuron_mlir.parsing.parser import UpstreamParser
from neuron_mlir.parsing.stablehlo import UsualForm, in_generic_form
from neuron_mlir.sources import SourceLine

_BYTECODE_MAGIC = b"ML\xefR"


def read_module(
    ctx: Context, source: bytes, file: str, *, first_line: int = 1, implicit_module: bool = True
) -> ModuleOp:
    """Parse `source`. An op without a `loc(...)` gets its own line, as in MLIR."""
    parser = _LocatingParser(ctx, text := _text_of(source, file, first_line), file, first_line)
    try:
        with progress.stage(lambda: progress.Status("reading IR", parser.pos / (len(source) or 1))):
            module = parser.parse_module(implicit_module)
    except UsualForm as found:
        generic = in_generic_form(
            "\n" * (first_line - 1) + text, parser.error("", found.position).stack[0]
        )
        return read_module(ctx, generic.encode(), file, implicit_module=implicit_module)
    except ParseError as reason:
        raise parser.explained(reason) from None
    except (VerifyException, ValueError, OverflowError) as reason:
        raise parser.error(str(reason), parser.pos) from None  # an attribute refused its value
    except RecursionError:
        raise parser.error("this is nested too deeply", parser.pos) from None
    if isinstance(module.location, UnknownLoc):
        module.location = line_location(file, first_line)
    return module


def _text_of(source: bytes, file: str, first_line: int) -> str:
    """With any line end as a newline, since a comment or a line number ends only at one."""
    source = source.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return source.decode("utf-8-sig")
    except UnicodeDecodeError as reason:
        is_bytecode = source.startswith(_BYTECODE_MAGIC)
        hint = "; it is MLIR bytecode, which mlir-opt prints as text" * is_bytecode
        where = SourceLine(file, first_line + source.count(b"\n", 0, reason.start))
        raise Error(f"this is not UTF-8 text{hint}", "syntax", (where,)) from None


class _Lexer(MLIRLexer):
    """xDSL's pattern for a string takes exponential time to fail, so it sees only good ones."""

    _OPEN_STRING = re.compile(r'"(?:[^"\\\n\v\f]|\\["nt\\]|\\[0-9A-Fa-f]{2})*+')

    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        opened = self._OPEN_STRING.match(self.input.content, start_pos)
        assert opened is not None
        rest = self.input.content[opened.end() : opened.end() + 2].rstrip()
        if rest.startswith('"'):
            return super()._lex_string_literal(start_pos)
        problem = f"the unknown escape {rest}" if rest.startswith("\\") else "no closing quote"
        raise ParseError(Span(start_pos, opened.end(), self.input), f"this string has {problem}")


class _LocatingParser(UpstreamParser):
    def __init__(self, ctx: Context, text: str, file: str, first_line: int) -> None:
        self._file, self._first_line = file, first_line
        self._line_starts = list(accumulate((len(x) + 1 for x in text.split("\n")), initial=0))
        super().__init__(ctx, "", file)  # it offers no choice of lexer
        try:
            self._parser_state = ParserState(_Lexer(Input(text, file)))
        except ParseError as reason:  # the first token is read here
            raise self.explained(reason) from None

    def parse_operation(self) -> Operation:
        line, column = self._locate(self.pos)
        op = super().parse_operation()
        if isinstance(op.location, UnknownLoc):
            op.location = line_location(self._file, line, column)
        return op

    def parse_optional_str_literal(self) -> str | None:
        """xDSL prints non-ASCII text as escaped UTF-8, but would read that back as bytes."""
        text, start = super().parse_optional_str_literal(), self.pos
        if text is None and (data := self.parse_optional_bytes_literal()) is not None:
            try:
                return data.decode()
            except UnicodeDecodeError:
                self._resume_from(start)
        return text

    def explained(self, reason: ParseError) -> Error:
        """xDSL's error, reworded where it does not say what it found."""
        message, start = reason.msg, reason.span.start
        found = reason.span.input.content[start : reason.span.end]
        if message.startswith("Unexpected character"):  # which may be invisible
            message = f"unexpected character {message[-1]!r}"
        elif message == "Could not parse entire input!":
            if not found:
                return self.error("there is no IR here; expected a func.func or a module", 0)
            message = f"expected an operation, but found {found!r}"
        return self.error(message, start)

    def error(self, message: str, position: int) -> Error:
        return Error(message, "syntax", (SourceLine(self._file, self._locate(position)[0]),))

    def _locate(self, position: int) -> tuple[int, int]:
        index = bisect_right(self._line_starts, position) - 1
        return self._first_line + index, position - self._line_starts[index] + 1
