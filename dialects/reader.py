"""Reading textual IR so that every op knows its line."""

import re
from bisect import bisect_right
from itertools import accumulate

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Operation
from xdsl.parser import ParserState
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken

from neuron_mlir.diagnostics import Error, SourceLine
from neuron_mlir.dialects import all_dialects
from neuron_mlir.dialects.neuron.locations import line_location
from neuron_mlir.dialects.upstream.parser import UpstreamParser


def make_context() -> Context:
    """A context that knows our dialects and xDSL's, and loads each when it meets it."""
    ctx = Context()
    for name, loader in (get_all_dialects() | all_dialects()).items():
        ctx.register_dialect(name, loader)
    return ctx


def read_module(
    ctx: Context, source: bytes, file: str, *, first_line: int = 1, implicit_module: bool = True
) -> ModuleOp:
    """Parse `source`. An op without a `loc(...)` gets its own line, as in MLIR."""
    try:
        text = source.decode("utf-8-sig")
    except UnicodeDecodeError as reason:
        where = SourceLine(file, first_line + source.count(b"\n", 0, reason.start))
        raise Error("this is not UTF-8 text", "syntax", (where,)) from None
    parser = _LocatingParser(ctx, text, file, first_line)
    try:
        module = parser.parse_module(implicit_module)
    except ParseError as reason:
        raise parser.error(reason.msg, reason.span.start) from None
    except (VerifyException, ValueError, OverflowError) as reason:
        raise parser.error(str(reason), parser.pos) from None  # an attribute refused its value
    except RecursionError:
        raise parser.error("this is nested too deeply", parser.pos) from None
    if isinstance(module.location, UnknownLoc):
        module.location = line_location(file, first_line)
    return module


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
            raise self.error(reason.msg, reason.span.start) from None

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

    def error(self, message: str, position: int) -> Error:
        return Error(message, "syntax", (SourceLine(self._file, self._locate(position)[0]),))

    def _locate(self, position: int) -> tuple[int, int]:
        index = bisect_right(self._line_starts, position) - 1
        return self._first_line + index, position - self._line_starts[index] + 1
