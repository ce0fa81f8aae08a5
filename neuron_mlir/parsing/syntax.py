"""The custom syntax of upstream ops that xDSL lacks, or reads only in part.

An op becomes xDSL's own wherever that class can hold and print all of it. Otherwise it stays
unregistered, with the properties and body of its generic form, which is how it then prints.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from xdsl.context import Context
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.arith import FastMathFlagsAttr
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    Builtin,
    DenseArrayBase,
    DenseResourceAttr,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
    UnregisteredOp,
    i1,
    i32,
    i64,
)
from xdsl.dialects.linalg.abstract_ops import NamedOperation
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.dialects.linalg.ops import GenericOp, IndexOp, YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import IRDLOperation, irdl_attr_definition
from xdsl.parser import AttrParser, Parser
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import VerifyException

from neuron_mlir.dialects.neuron.attributes import InlineAttr, parse_integers
from neuron_mlir.parsing.linalg import element_type, implied_body, is_structured, shape_of
from neuron_mlir.parsing.stablehlo import DIALECTS, UsualForm

_PROPERTIES = (
    "indexing_maps",
    "iterator_types",
    "doc",
    "library_call",
    "cast",
    "kind",
    "strides",
    "dilations",
)
_UNSEGMENTED = ("transpose", "broadcast", "reduce", "map", "softmax")
_ANY_INDEX = UnregisteredOp.with_name(IndexOp.name)
_ROUNDINGS = ("to_nearest_even",)


class _WordAttr(InlineAttr[str]):
    @classmethod
    def parse_inline(cls, parser: AttrParser) -> str:
        return parser.parse_identifier()

    def inline(self) -> str:
        return self.data


@irdl_attr_definition
class _KindAttr(_WordAttr):
    name = "linalg.elementwise_kind"


@irdl_attr_definition
class _CastAttr(_WordAttr):
    name = "linalg.type_fn"


def reader_of(name: str, ctx: Context) -> type[Operation]:
    """What xDSL's parser takes for the op's class: it calls `parse`, or else `create`."""
    for kind in (_KindAttr, _CastAttr):
        if kind not in ctx.loaded_attrs:
            ctx.load_attr_or_type(kind)
    return _reader(name, ctx.get_optional_op(name))


@cache
def _reader(op_name: str, known: type[Operation] | None) -> type[Operation]:
    registered = known if known and issubclass(known, IRDLOperation) else None
    unregistered = UnregisteredOp.with_name(op_name)
    kind = op_name.partition(".")[2]
    is_ours_to_read = (
        not op_name.startswith("linalg.") or is_structured(op_name) or kind == "softmax"
    )
    if registered and not is_ours_to_read:
        return registered

    class Reader(Operation):
        name = op_name

        @classmethod
        def create(cls, **parts: Any) -> Any:
            parts["properties"] = properties = dict(parts.get("properties", {}))
            attributes = parts.get("attributes", {})
            properties |= {name: attributes.pop(name) for name in _PROPERTIES if name in attributes}
            if registered:
                properties.pop("fastmath", None)  # of a cast, which it cannot change
            fits = registered and _fits(registered, parts.get("operands", ()), properties)
            op = (registered if registered and fits else unregistered).create(**parts)
            if not isinstance(op, GenericOp):
                _free_indices(op)
            return op

        @classmethod
        def parse(cls, parser: Parser) -> Any:
            if op_name.startswith(DIALECTS):
                raise UsualForm(parser.pos)
            if not is_ours_to_read:
                fix = "have mlir-opt turn it into others first"
                parser.raise_error(f"the syntax of {op_name} is not supported; {fix}")
            if op_name.startswith("linalg."):
                return cls.create(**_parse_structured(parser, kind))
            return cls.create(**_OTHER_SYNTAX.get(kind, _parse_cast)(parser, kind))

    return Reader


def _free_indices(op: Operation) -> None:
    """xDSL allows `linalg.index` in a generic only, and MLIR in any body."""
    for index in [inner for inner in op.walk() if isinstance(inner, IndexOp)]:
        parts: Any = {"properties": index.properties, "location": index.location}
        Rewriter.replace_op(index, _ANY_INDEX.create(result_types=index.result_types, **parts))


def _fits(kind: type[IRDLOperation], operands: Sequence[SSAValue], properties: Any) -> bool:
    definitions = kind.get_irdl_definition().properties
    if not properties.keys() <= definitions.keys():
        return False
    if isinstance(properties.get("initial_value"), DenseResourceAttr):
        return False
    if kind is GenericOp or kind.dialect_name() != "linalg":
        return True
    if "indexing_maps" in properties and (
        properties["indexing_maps"] != definitions["indexing_maps"].default_value
    ):
        return False
    is_uniform = len({element_type(value) for value in operands}) == 1
    return is_uniform and (issubclass(kind, NamedOperation) or len(operands) == 2)


def _parse_cast(parser: Parser, kind: str) -> dict[str, Any]:
    """`%a : t to u`; for a copy `%a, %b : t to u`, and for a test of a float `%a : t`."""
    names = parser.parse_comma_separated_list(
        parser.Delimiter.NONE, parser.parse_unresolved_operand
    )
    parser.parse_optional_keyword_in(_ROUNDINGS)
    if parser.parse_optional_keyword("fastmath"):
        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parser.parse_identifier)
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    types = [parser.parse_type()]
    if kind.startswith("is"):
        types.append(TensorType(i1, types[0].shape) if isinstance(types[0], TensorType) else i1)
    else:
        parser.parse_keyword("to")
        types.append(parser.parse_type())
    count = 2 if kind == "copy" else 1
    operands = parser.resolve_operands(names, types[:count], parser.pos)
    return {"operands": operands, "result_types": types[count:], "attributes": attributes}


def _parse_arithmetic(parser: Parser, kind: str) -> dict[str, Any]:
    """`%a, %b fastmath<afn> : t`"""
    names = parser.parse_comma_separated_list(
        parser.Delimiter.NONE, parser.parse_unresolved_operand
    )
    flags = (
        FastMathFlagsAttr.parse_parameter(parser)
        if parser.parse_optional_keyword("fastmath")
        else ()
    )
    attributes, _, type = (
        parser.parse_optional_attr_dict(),
        parser.parse_punctuation(":"),
        parser.parse_type(),
    )
    return {
        "operands": parser.resolve_operands(names, [type] * len(names), parser.pos),
        "result_types": [type],
        "properties": {"fastmath": FastMathFlagsAttr(flags)},
        "attributes": attributes,
    }


def _parse_indexed(parser: Parser, kind: str) -> dict[str, Any]:
    """`%source[%picks] gather_dims([0]) unique : (t, u) -> v`; a scatter starts `%pieces into`."""
    names = [parser.parse_unresolved_operand()]
    if kind == "scatter":
        parser.parse_keyword("into")
        names.append(parser.parse_unresolved_operand())
    with parser.in_square_brackets():
        names.append(parser.parse_unresolved_operand())
    key = parser.parse_keyword(f"{kind}_dims")
    with parser.in_parens():
        properties: dict[str, Attribute] = {
            key: DenseArrayBase.from_list(i64, parse_integers(parser))
        }
    if parser.parse_optional_keyword("unique"):
        properties["unique"] = UnitAttr()
    attributes, _, type = (
        parser.parse_optional_attr_dict(),
        parser.parse_punctuation(":"),
        parser.parse_function_type(),
    )
    operands = parser.resolve_operands(names, type.inputs.data, parser.pos)
    return {
        "operands": operands,
        "result_types": type.outputs.data,
        "properties": properties,
        "attributes": attributes,
    }


def _parse_generate(parser: Parser, kind: str) -> dict[str, Any]:
    body, attributes = parser.parse_region(), parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    return {"regions": [body], "result_types": [parser.parse_type()], "attributes": attributes}


def _parse_global(parser: Parser, kind: str) -> dict[str, Any]:
    """`"private" constant @name : memref<2xf32> = dense<1.0>`"""
    visibility = StringAttr(parser.parse_optional_str_literal() or "public")
    properties: dict[str, Attribute] = {"sym_visibility": visibility, "initial_value": UnitAttr()}
    if parser.parse_optional_keyword("constant"):
        properties["constant"] = UnitAttr()
    properties["sym_name"] = parser.parse_symbol_name()
    parser.parse_punctuation(":")
    properties["type"] = type = parser.parse_type()
    if not isinstance(type, MemRefType):
        parser.raise_error("expected a memref type")
    if parser.parse_optional_punctuation("=") and not parser.parse_optional_keyword(
        "uninitialized"
    ):
        properties["initial_value"] = _parse_elements(parser, type)
    attributes = parser.parse_optional_attr_dict()
    if "alignment" in attributes:
        properties["alignment"] = attributes.pop("alignment")
    return {"properties": properties, "attributes": attributes}


def _parse_elements(parser: Parser, type: MemRefType) -> Attribute:
    """A global's value, whose type is left out."""
    tensor: Any = TensorType(type.element_type, type.shape)
    if not parser.parse_optional_keyword("dense_resource"):
        parser.parse_keyword("dense")
        return parser.parse_dense_int_or_fp_elements_attr(tensor)
    blobs = Builtin.get_interface(OpAsmDialectInterface)
    assert blobs is not None
    with parser.in_angle_brackets():
        handle = parser._parse_dialect_resource_handle(Builtin.name, blobs)
    return DenseResourceAttr.from_params(handle, tensor)


def _parse_structured(parser: Parser, kind: str) -> dict[str, Any]:
    """The clauses of every such op, in any order that MLIR has printed them."""
    start = parser.pos
    payload = _parse_payload(parser) if kind in ("map", "reduce") else None
    settings = _parse_settings(parser, has_dictionary=True)
    inputs, outputs = _parse_operands(parser, "ins"), _parse_operands(parser, "outs")
    if not outputs:
        parser.raise_error("expected outs(...)")
    settings |= _parse_settings(parser, has_dictionary=kind != "generic")
    names = (*_PROPERTIES, "permutation", "dimensions", "dimension")
    properties = {name: settings.pop(name) for name in names if name in settings}
    if kind not in _UNSEGMENTED:
        sizes = DenseArrayBase.from_list(i32, [len(inputs), len(outputs)])
        properties["operandSegmentSizes"] = sizes
    if isinstance(iterators := properties.get("iterator_types"), ArrayAttr):
        properties["iterator_types"] = ArrayAttr(
            IteratorTypeAttr(IteratorType(i.data)) if isinstance(i, StringAttr) else i
            for i in iterators
        )
    operands = [*inputs, *outputs]
    if kind == "elementwise":  # its generic form has no default
        identity = AffineMapAttr(AffineMap.identity(len(shape_of(outputs[0]))))
        properties.setdefault("indexing_maps", ArrayAttr([identity] * len(operands)))
    if payload:
        regions = [_payload_body(payload, inputs, outputs[0], is_fold=kind == "reduce")]
    elif kind in ("map", "reduce"):
        regions = [_parse_body(parser)]
    elif kind in ("generic", "softmax"):
        regions = [parser.parse_region()] if kind == "generic" else []
    else:
        try:
            regions = [implied_body(parser.ctx, kind, operands, properties)]
        except (ValueError, VerifyException) as reason:
            parser.raise_error(f"linalg.{kind}: {reason}", start)
    results: list[Attribute] = [v.type for v in outputs if isinstance(v.type, TensorType)]
    if parser.parse_optional_punctuation("->") and _parse_types(parser) != results:
        parser.raise_error(f"the results of linalg.{kind} have the types of its outputs", start)
    return {
        "operands": operands,
        "result_types": results,
        "properties": properties,
        "attributes": settings,
        "regions": regions,
    }


def _parse_settings(parser: Parser, *, has_dictionary: bool) -> dict[str, Attribute]:
    settings: dict[str, Attribute] = {}
    while True:
        if has_dictionary and (dictionary := parser.parse_optional_attr_dict()):
            settings |= dictionary
        elif parser.parse_optional_keyword("attrs"):
            parser.parse_punctuation("=")
            settings |= parser.parse_optional_attr_dict()
        elif name := parser.parse_optional_keyword_in(("indexing_maps", "kind")):
            parser.parse_punctuation("=")
            settings[name] = parser.parse_attribute()
        elif name := parser.parse_optional_keyword_in(("permutation", "dimensions")):
            parser.parse_punctuation("=")
            settings[name] = DenseArrayBase.from_list(i64, parse_integers(parser))
        elif parser.parse_optional_keyword("dimension"):
            with parser.in_parens():
                settings["dimension"] = parser.parse_attribute()
        else:
            return settings


def _parse_operands(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    if not parser.parse_optional_keyword(keyword):
        return ()
    with parser.in_parens():
        if (first := parser.parse_optional_unresolved_operand()) is None:
            return ()
        names = [first]
        while parser.parse_optional_punctuation(","):
            names.append(parser.parse_unresolved_operand())
        parser.parse_punctuation(":")
        return parser.resolve_operands(names, _parse_types(parser), parser.pos)


def _parse_body(parser: Parser) -> Region:
    """`(%in: f32, %init: f32) { ... }`"""

    def parse_argument() -> Parser.Argument:
        argument = parser.parse_argument()
        parser.parse_optional_location()
        return argument

    arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_argument)
    return parser.parse_region(arguments)


def _parse_types(parser: Parser) -> list[Attribute]:
    listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    found = listed or parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return list(found)


Payload = tuple[type[Operation], dict[str, Attribute]]


def _parse_payload(parser: Parser) -> Payload | None:
    """`{ arith.addf }` stands for a body of that one op."""
    if not parser.parse_optional_punctuation("{"):
        return None
    if (kind := parser.ctx.get_optional_op(name := parser.parse_identifier())) is None:
        parser.raise_error(f"Operation {name} is not registered")
    properties = parser.parse_optional_attr_dict()
    parser.parse_punctuation("}")
    return kind, properties


def _payload_body(
    payload: Payload, inputs: Sequence[SSAValue], output: SSAValue, *, is_fold: bool
) -> Region:
    """A fold's op takes the output first, though the body takes it last."""
    block = Block(arg_types=map(element_type, [*inputs, output] if is_fold else inputs))
    operands = (*block.args[-1:], *block.args[:-1]) if is_fold else block.args
    kind, properties = payload
    op = kind.create(operands=operands, result_types=[element_type(output)], properties=properties)
    block.add_ops([op, YieldOp(*op.results)])
    return Region(block)


_OTHER_SYNTAX = {
    "global": _parse_global,
    "remf": _parse_arithmetic,
    "erfc": _parse_arithmetic,
    "gather": _parse_indexed,
    "scatter": _parse_indexed,
    "generate": _parse_generate,
}
