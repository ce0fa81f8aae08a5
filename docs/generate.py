"""Write docs/reference/ from the definitions of NKI, the dialects, the passes and the wire."""

import ast
import dataclasses
import inspect
import re
import sys
import textwrap
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from itertools import pairwise
from pathlib import Path
from typing import Any

from xdsl.ir import Attribute, Dialect, TypeAttribute
from xdsl.irdl import AttrConstraint, IRDLOperation, OptionalDef, VariadicDef
from xdsl.passes import ModulePass

from neuron_mlir import legacy, nki
from neuron_mlir.arch import ARCHS, EngineType
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.dialects import all_dialects, instructions, neuron
from neuron_mlir.dialects.bir import BirOp
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.isa import BundleOp
from neuron_mlir.dialects.neuron import Instruction
from neuron_mlir.dialects.neuron.attributes import engine_name
from neuron_mlir.dialects.neuron.roles import Role, Shape
from neuron_mlir.frameworks.pytorch import (
    images,
    lookups,
    movement,
    pointwise,
    products,
    reductions,
)
from neuron_mlir.nki.language.program import TileSize
from neuron_mlir.numerics import matmul
from neuron_mlir.passes.catalogue import all_passes
from neuron_mlir.passes.pipeline import STAGES
from neuron_mlir.passes.stablehlo import elementwise
from neuron_mlir.passes.stablehlo import ops as stablehlo_ops
from neuron_mlir.tracing.operands import Operator
from neuron_mlir.wire import enums, fields, formats, templates
from neuron_mlir.wire.templates import ARM_LAYOUTS, TEMPLATES, Slot

REFERENCE = Path(__file__).with_name("reference")
GENERATIONS = fields.Field("", 0).generations
INTERNAL = ("as_ref", "as_static_ref", "over", "with_view")
"""What `NkiTensor` has for the front end's own use."""

LEGACY_MEMBERS = (
    *("assert_shape", "astype", "broadcast_to", "buffer", "dtype", "expand_dims", "itemsize"),
    *("ndim", "reshape", "shape", "size", "view"),
)

Blocks = Iterator[str]
"""Headings, paragraphs and tables of Markdown. Empty ones are dropped."""


# Markdown


def code(value: object) -> str:
    return f"`{value}`"


def codes(values: Iterable[object]) -> str:
    return ", ".join(map(code, values))


def link(name: str, page: str = "") -> str:
    """A link to the heading that reads `name`."""
    return f"[{code(name)}]({page}#{name.lower().replace('.', '')})"


def escaped(text: str) -> str:
    """Keep code spans, and stop formulas outside them from reading as markup."""
    return re.sub(r"(`[^`]*`)|[\\*<>|]", lambda found: found[1] or f"\\{found[0]}", text)


def prose(docstring: str | None) -> Blocks:
    """A paragraph is an example if it is indented, or does not end as a sentence does."""
    for paragraph in filter(None, inspect.cleandoc(docstring or "").split("\n\n")):
        if paragraph.startswith("    ") or not paragraph.endswith((".", ":", "`", ".)")):
            yield f"```\n{textwrap.dedent(paragraph)}\n```"
        else:
            yield escaped(paragraph)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns with nothing in them are left out, and so is a table without rows."""
    body = [[re.sub(r"\\?\|", r"\\|", " ".join(str(cell).split())) for cell in row] for row in rows]
    used = [column for column in range(len(header)) if any(row[column] for row in body)]
    lines = [header, ["---"] * len(header), *body] if body else []
    return "\n".join(f"| {' | '.join(line[column] for column in used)} |" for line in lines)


# Docstrings


def own_doc(kind: type) -> str | None:
    doc: str | None = vars(kind).get("__doc__")
    return doc


def member_docs(kind: type) -> dict[str, str]:
    """The strings that follow assignments in a class, which Python does not keep."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
    assert isinstance(definition, ast.ClassDef)
    docs = {}
    for pair in pairwise(definition.body):
        match pair:
            case (
                ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)),
                ast.Expr(ast.Constant(str(doc))),
            ):
                docs[name] = escaped(doc)
    return docs


# Dialects


def dialects_page() -> Blocks:
    dialects = [load() for load in all_dialects().values()]
    yield "# Dialects"
    yield ", ".join(link(dialect.name) for dialect in dialects)
    yield "A role is a tensor operand. Its shape is one of these:"
    shapes = member_docs(Shape)
    yield table(["Shape", "Meaning"], [(s.name.lower(), shapes.get(s.name, "")) for s in Shape])
    for dialect in dialects:
        yield from describe_dialect(dialect)


def describe_dialect(dialect: Dialect) -> Blocks:
    ops = [op for op in dialect.operations if issubclass(op, IRDLOperation)]
    ops.sort(key=lambda op: op.name)
    attributes = sorted(dialect.attributes, key=lambda attribute: attribute.name)
    package = f"neuron_mlir.dialects.{dialect.name}"
    yield f"## {code(dialect.name)}"
    yield from prose(sys.modules[package].__doc__)
    for base in ops[0].__mro__:
        is_shared = base.__module__.startswith(package) and all(issubclass(op, base) for op in ops)
        if is_shared and (doc := own_doc(base)):
            yield from prose(f"Each op: {doc[0].lower()}{doc[1:]}")
    yield "Ops: " + ", ".join(link(op.name) for op in ops)
    yield template_table([op for op in ops if issubclass(op, BirOp)])
    for op in ops:
        yield from describe_op(op)
    for attribute in attributes:
        yield f"### {code(spelling(attribute))}"
        yield from prose(own_doc(attribute))
        if keywords := getattr(attribute, "KEYWORDS", None):
            yield f"One of {codes(keywords)}."


def template_table(ops: Iterable[type[BirOp]]) -> str:
    return table(
        ["Op", "Role", *(f"Template on {ARCHS[generation].name}" for generation in GENERATIONS)],
        [
            (link(op.name), code(role), *(code(carrier.slot.template(g).name) for g in GENERATIONS))
            for op in ops
            for role, carrier in op.SLOTS.items()
        ],
    )


def describe_op(op: type[IRDLOperation]) -> Blocks:
    yield f"### {code(op.name)}"
    yield from prose(own_doc(op) or syntax_of(op))
    for declaration in declarations_of(op):
        yield from prose(own_doc(declaration))
    definition = op.get_irdl_definition()
    properties = dict(definition.properties)
    if issubclass(op, BundleOp):
        layout = op.OPCODE.format
        yield f"Engines: {engines(op.OPCODE.engines)}."
        yield f"Each field of {link(layout.name, 'wire.md')} is an optional property."
        properties = {name: p for name, p in properties.items() if name not in layout.fields}
    elif runs_on := getattr(op, "ENGINES", ()):
        yield f"Engines: {engines(runs_on)}."
    if state := getattr(op, "STATE", ()):
        yield f"State: {', '.join(resource.name() for resource in state)}."
    roles = op.roles() if issubclass(op, Instruction) else {}
    yield table(
        ["Role", "Access", "Memories", "Shape", "Notes"],
        [role_row(name, role, properties.pop(name)) for name, role in roles.items()],
    )
    operands = [(name, d) for name, d in definition.operands if name not in vars(Instruction)]
    parts: dict[str, Iterable[tuple[str, object]]] = {
        "operand": operands,
        "result": definition.results,
        "region": definition.regions,
        "property": sorted(properties.items()),
        "attribute": sorted(definition.attributes.items()),
    }
    yield table(
        ["Name", "Is", "Type"],
        [
            (code(name), f"{multiplicity(part)} {kind}", allowed_types(part))
            for kind, named in parts.items()
            for name, part in named
        ],
    )


def syntax_of(op: type[IRDLOperation]) -> str | None:
    """The least that an instruction without an example of its own is written with."""
    if not issubclass(op, Instruction):
        return None
    definitions = op.get_irdl_definition().properties
    needed = [
        name for name in op.property_names() if not isinstance(definitions[name], OptionalDef)
    ]
    parts = [f"%{name}" for name in needed if name in op.roles()]
    parts += [f"{name} = ..." for name in needed if name not in op.roles()]
    if 0 not in op.REGISTERS:
        return code(", ".join([f"{op.name}(%r)", *parts]))
    return code(f"{op.name} {', '.join(parts)}".strip())


def declarations_of(op: type[IRDLOperation]) -> list[type]:
    """The bases that it shares with the other levels, the most general first.

    xDSL derives each op from the class as written, which has the op's name and is none of them.
    """
    return [
        base
        for base in reversed(op.__mro__)
        if base.__module__.startswith((neuron.__name__, instructions.__name__))
        and base not in ChipInstruction.__mro__
        and getattr(base, "name", None) != op.name
    ]


def role_row(name: str, role: Role, definition: object) -> tuple[str, ...]:
    notes = [multiplicity(definition), "may be a constant" * role.may_be_constant]
    return (
        code(name),
        "write" if role.writes else "read",
        ", ".join(memory.name for memory in role.memories),
        role.shape.name.lower(),
        ", ".join(filter(None, notes)),
    )


def multiplicity(definition: object) -> str:
    if isinstance(definition, OptionalDef):
        return "optional"
    return "variadic" if isinstance(definition, VariadicDef) else ""


def allowed_types(definition: object) -> str:
    """xDSL wraps the constraint on an operand or a result in others on their number."""
    if isinstance(definition, AttrConstraint):
        return codes(sorted(map(spelling, definition.get_bases() or ())))
    inner = getattr(definition, "constr", None) or getattr(definition, "constraint", None)
    return "" if inner is None else allowed_types(inner)


def spelling(attribute: type[Attribute]) -> str:
    """Builtin attributes have a syntax of their own, and so go without a sigil."""
    if "." not in attribute.name.removeprefix("builtin."):
        return attribute.name.removeprefix("builtin.")
    return ("!" if issubclass(attribute, TypeAttribute) else "#") + attribute.name


def engines(kinds: Iterable[EngineType]) -> str:
    return ", ".join(map(engine_name, kinds))


# Passes


def passes_page() -> Blocks:
    levels = {kind: level for level, kinds in STAGES.items() for kind in kinds}
    passes = [*levels, *(kind for load in all_passes().values() if (kind := load()) not in levels)]
    yield "# Passes"
    yield "In the order of the pipeline. Those without a level are not part of it."
    yield table(["Pass", "Level"], [(link(kind.name), levels.get(kind, "")) for kind in passes])
    for kind in passes:
        yield f"## {code(kind.name)}"
        reasoning = (sys.modules[kind.__module__].__doc__ or "").removeprefix(f"{kind.name}: ")
        yield from prose(own_doc(kind))
        yield from prose(reasoning[:1].upper() + reasoning[1:])
        yield option_table(kind)


def option_table(kind: type[ModulePass]) -> str:
    bases = (base for base in kind.__mro__ if base.__module__.startswith("neuron_mlir"))
    docs = {name: text for base in bases for name, text in member_docs(base).items()}
    return table(
        ["Option", "Type", "Default", "Meaning"],
        [
            (
                code(option.name),
                code(inspect.formatannotation(option.type)),
                "" if option.default is dataclasses.MISSING else code(repr(option.default)),
                docs.get(option.name, ""),
            )
            for option in dataclasses.fields(kind)
        ],
    )


# The wire format


def wire_page() -> Blocks:
    opcodes = sorted(INSTRUCTION_SET.opcodes, key=lambda opcode: opcode.code)
    layouts = sorted({opcode.format for opcode in opcodes}, key=lambda layout: layout.name)
    enumerations = find_enumerations(layouts)
    chips = ", ".join(f"{generation} is {ARCHS[generation].name}" for generation in GENERATIONS)
    yield "# Wire format"
    yield f"A bundle is {fields.BUNDLE_BYTES} bytes, little-endian. Generation {chips}."
    yield "## Opcodes"
    yield table(
        ["Byte", "Name", "Format", "Engines", "From generation", "Meaning"],
        [
            (
                f"0x{opcode.code:02X}",
                code(opcode.name),
                link(opcode.format.name),
                engines(opcode.engines),
                opcode.generation,
                escaped(opcode.summary),
            )
            for opcode in opcodes
        ],
    )
    yield "## Formats"
    yield (
        "Byte 0 is the opcode and, in formats with a `wait_mode`, byte 1 is the length. Other bits "
        "that no field of the generation claims are reserved, and zero. An offset `12.4` is bit 4 "
        "of byte 12."
    )
    for layout in layouts:
        users = [opcode for opcode in opcodes if opcode.format is layout]
        yield f"### {code(layout.name)}"
        yield f"Used by {codes(opcode.name for opcode in users)}."
        first = min(opcode.generation for opcode in users)
        yield field_table(layout.fields.values(), enumerations, first)
    yield from describe_templates()
    yield "## Enumerations"
    for name, enumeration in sorted(enumerations.items()):
        docs = member_docs(enumeration.kind) if enumeration.kind else {}
        yield f"### {code(name)}"
        yield from prose(own_doc(enumeration.kind) if enumeration.kind else None)
        yield table(
            ["Value", "Name", "Meaning"],
            [
                (f"0x{n:02X}", code(word), docs.get(word, ""))
                for n, word in enumeration.names.items()
            ],
        )


@dataclasses.dataclass
class Enumeration:
    names: Mapping[int, str]
    kind: type[Enum] | None = None


def find_enumerations(layouts: Iterable[fields.Format]) -> dict[str, Enumeration]:
    """The wire's enum classes. A choice that has none goes by the name of its field."""
    found = {
        name: Enumeration({member.value: member.name for member in kind}, kind)
        for module in (enums, formats, matmul)
        for name, kind in inspect.getmembers(module, inspect.isclass)
        if issubclass(kind, Enum) and issubclass(kind, int) and len(kind)
    }
    for field in (field for layout in layouts for field in layout.fields.values()):
        if isinstance(field.kind, fields.Choice) and not name_of(field.kind, found):
            found[field.name] = Enumeration(field.kind.names)
    return found


def name_of(choice: fields.Choice, enumerations: Mapping[str, Enumeration]) -> str:
    return next((name for name, known in enumerations.items() if known.names == choice.names), "")


def describe_templates() -> Blocks:
    yield "## Descriptor templates"
    yield from prose(templates.__doc__)
    yield table(
        ["Template", "Bytes", "Static arm", "Indirect arm"],
        [
            (
                code(name),
                template.width,
                link(template.family.static.__name__),
                link(template.family.indirect.__name__) if template.family.indirect else "",
            )
            for name, template in TEMPLATES.items()
        ],
    )
    arms = (arm for family in templates.Family for arm in (family.static, family.indirect))
    for arm in dict.fromkeys(filter(None, arms)):
        yield f"### {code(arm.__name__)}"
        yield from prose(own_doc(arm))
        if arm in ARM_LAYOUTS:
            yield field_table(ARM_LAYOUTS[arm], {})
        else:
            yield "An `addr4`, then an `i16` step for each dimension, then a `u16` count for each."


def field_table(
    layout: Iterable[fields.Field],
    enumerations: Mapping[str, Enumeration],
    first: int | None = None,
) -> str:
    """`first` is the first generation that has the layout. Without it, none are listed."""
    rows = []
    for field in sorted(layout, key=lambda field: field.shift):
        generations = [str(n) for n in field.generations if first is not None and n >= first]
        offset = f"{field.offset}.{field.bit}" if field.bit else field.offset
        kind = describe_kind(field.kind, enumerations)
        rows.append((offset, field.kind.bits, code(field.name), kind, ", ".join(generations)))
    return table(["Offset", "Bits", "Field", "Kind", "Generations"], rows)


def describe_kind(kind: fields.Kind, enumerations: Mapping[str, Enumeration]) -> str:
    if isinstance(kind, Slot):
        oldest, newest = (kind.template(GENERATIONS[end]).name for end in (0, -1))
        since = next(g for g in GENERATIONS if kind.template(g).name == newest)
        earlier = f" ({code(oldest)} before generation {since})" * (oldest != newest)
        memories = " or ".join(memory.name for memory in kind.memories)
        return f"{code(newest)}{earlier}, {'written' if kind.writes else 'read'} in {memories}"
    if isinstance(kind, fields.Choice):
        return link(name_of(kind, enumerations))
    if isinstance(kind, fields.Array):
        return f"{kind.length} x {describe_kind(kind.element, enumerations)}"
    if type(kind) is fields.Integer:
        return code(f"{'i' if kind.low else 'u'}{kind.bits}")
    return code(type(kind).__name__.lower())


# The rules of bundles


def rules_page() -> Blocks:
    yield "# The rules of bundles"
    yield (
        "An `invalid-bundle` error and `neuron-objdump` cite each broken rule by its label, as in "
        "`(rule G3)`. The message names the field and what it must be. This page says what the "
        "rule as a whole requires. [wire.md](wire.md) lists the fields, and "
        "[the glossary](../glossary.md) explains the terms."
    )
    sentences = tomllib.loads(REFERENCE.with_name("rules.toml").read_text(encoding="utf-8"))
    for subject, rules in sentences.items():
        yield f"## {subject}"
        yield table(["Rule", "Requires"], [(code(label), text) for label, text in rules.items()])


# NKI


def nki_page() -> Blocks:
    yield "# The NKI API"
    for module in (nki, nki.isa, nki.language, nki.collectives, nki.typing):
        title = module.__name__.removeprefix("neuron_mlir.")
        members = {name: getattr(module, name) for name in getattr(module, "__all__", ())}
        yield from describe_api(title, members)
    for title, kind in (("NkiTensor", nki.language.NkiTensor), ("tile_size", TileSize)):
        members = {name: value for name, value in vars(kind).items() if name[0] != "_"}
        yield from describe_api(title, {n: v for n, v in members.items() if n not in INTERNAL})


def legacy_page() -> Blocks:
    yield "# The legacy NKI API"
    yield "[legacy.md](../legacy.md) describes indices, masks, assignment and launches."
    compiler = legacy.compiler
    modules = legacy, legacy.language, legacy.isa, compiler, compiler.sbuf, compiler.psum
    for module in (*modules, legacy.typing):
        title = re.sub(r"neuron_mlir\.\w+", "neuronxcc.nki", module.__name__)
        yield from describe_api(title, {name: getattr(module, name) for name in module.__all__})
    yield from describe_api("tensor", {name: vars(legacy.tensor)[name] for name in LEGACY_MEMBERS})


def describe_api(title: str, members: Mapping[str, Any]) -> Blocks:
    rows, others = [], []
    for name, member in members.items():
        if inspect.isfunction(function := inspect.unwrap(member)):
            summary = escaped((inspect.getdoc(function) or "").partition("\n\n")[0])
            rows.append((code(f"{name}({parameters(function)})"), summary))
        elif isinstance(member, Operator):
            rows.append((code(name), "Only as an `op`."))
        elif not inspect.ismodule(member):
            others.append(name)
    yield f"## {code(title)}"
    yield table(["Name", "Meaning"], sorted(rows))
    yield f"Types, constants and properties: {codes(sorted(others))}" if others else ""


def parameters(function: Any) -> str:
    signature = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in signature if p.name != "self"]
    text = re.sub(r"<(?:function |class 'numpy\.)(\w+)[^>]*>", r"np.\1", ", ".join(map(str, bare)))
    return re.sub(r"<\w+\.(\w+): [^>]*>", r"\1", text)


def models_page() -> Blocks:
    yield "# The ops of models"
    yield "[Whole models](../models.md) says how these are used."
    yield "## ATen"
    yield "Each name stands for all of its overloads. PyTorch decomposes most other ops into these."
    families = {
        "Arithmetic": pointwise.ARITHMETIC,
        "Tests": pointwise.TESTS,
        "Making and moving": movement.OPS,
        "Reductions and normalisations": reductions.OPS,
        "Products and attention": products.OPS,
        "Gathers and scatters": lookups.OPS,
        "Images": images.OPS,
    }
    yield table(["Kind", "Ops"], [(kind, codes(sorted(names))) for kind, names in families.items()])
    yield "## StableHLO"
    others = [*stablehlo_ops.OPS, "stablehlo.composite", "func.call"]
    rows = [("Element-wise", codes(sorted(elementwise.OPS))), ("Others", codes(sorted(others)))]
    yield table(["Kind", "Ops"], rows)


def pages() -> dict[Path, str]:
    """The text that each file of the reference should have."""
    notice = "<!-- Generated by docs/generate.py. Edit the definitions, then run `make docs`. -->"
    contents = {"dialects": dialects_page(), "passes": passes_page(), "wire": wire_page()}
    contents |= {"nki": nki_page(), "legacy": legacy_page(), "models": models_page()}
    contents |= {"rules": rules_page()}
    return {
        REFERENCE / f"{name}.md": "\n\n".join([notice, *filter(None, blocks)]) + "\n"
        for name, blocks in contents.items()
    }


if __name__ == "__main__":
    REFERENCE.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
