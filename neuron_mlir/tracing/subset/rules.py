"""The restrictions of the vendor's subset of Python."""

import ast

from neuron_mlir.portability import LANGUAGE_GUIDE, MIGRATION_GUIDE, REPORTS, Restriction

_PARSER = "the vendor's open-source parser, KLR"


def _lacking(what: str, instead: str, source: str = _PARSER) -> Restriction:
    return Restriction(f"the vendor's compiler has no {what}", source, instead)


_COMPREHENSION = _lacking("comprehensions", "fill a list or a dict in a `for` loop", REPORTS)
_GENERATOR = _lacking("generators", "fill a list in a `for` loop")
_SET = _lacking("sets", "use a tuple or a list", LANGUAGE_GUIDE)
_IMPORT = _lacking("`import` inside a function", "import at the top of the module", REPORTS)
_TRY = _lacking("`try` statement", "test the condition with `if`")
_ASYNC = _lacking("`async` or `await`", "use a plain function")
_SHARE = "pass a dict or an nl.NKIObject that holds the state"

SYNTAX: dict[type[ast.AST], Restriction] = {
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp), _COMPREHENSION),
    **dict.fromkeys((ast.GeneratorExp, ast.Yield, ast.YieldFrom), _GENERATOR),
    **dict.fromkeys((ast.Import, ast.ImportFrom), _IMPORT),
    **dict.fromkeys((ast.Try, ast.TryStar), _TRY),
    **dict.fromkeys((ast.AsyncFunctionDef, ast.AsyncFor, ast.AsyncWith, ast.Await), _ASYNC),
    ast.Set: _SET,
    ast.NamedExpr: _lacking("`:=`", "assign in a statement of its own"),
    ast.Raise: _lacking("`raise` statement", "use `assert`", REPORTS),
    ast.Global: _lacking("`global` statement", _SHARE),
    ast.Nonlocal: _lacking("`nonlocal` statement", _SHARE),
    ast.Delete: _lacking("`del` statement", "leave it out, or use the `pop` method"),
    ast.Match: _lacking("`match` statement", "use `if` and `elif`"),
    ast.ClassDef: _lacking("classes inside a function", "define the class in the module"),
}
"""The nodes that are refused wherever they stand."""

LAMBDA = _lacking("lambdas", "define a function in the module")
INNER_FUNCTION = _lacking(
    "inner functions but the bodies of nl.fori_loop and nl.while_loop",
    "define it in the module, and pass it what it needs",
    REPORTS,
)
WITH = _lacking("`with` statement but that of nl.no_reorder()", "do this outside the kernel")
LOOP_ELSE = _lacking("`else` after a loop", "set a flag before `break`, and test that")
LOOP_TARGETS = _lacking(
    "`for` loop that unpacks", "loop over one variable, and index or unpack in the body", REPORTS
)
IDENTITY = _lacking("`is` but with None", "compare with == or !=", MIGRATION_GUIDE)
FORMAT = _lacking("format specifiers", "leave out the colon and what follows it")
EXPANSION = _lacking("expansion with **", "write out each keyword", REPORTS)
KEYWORD_ONLY = _lacking("keyword-only parameters", "remove the *", MIGRATION_GUIDE)
POSITIONAL_ONLY = _lacking("positional-only parameters", "remove the /")
STAR_PARAMETER = _lacking("*args", "take a tuple")
KEYWORDS_PARAMETER = _lacking("**kwargs", "give each keyword a parameter", REPORTS)
KEY = _lacking("dict keys but strings", 'use a list, or a key such as f"{i}"', LANGUAGE_GUIDE)
LIST_ARGUMENT = _lacking("lists as arguments of a kernel", "pass a tuple", MIGRATION_GUIDE)

BUILTINS: dict[object, Restriction] = {
    set: _SET,
    frozenset: _SET,
    getattr: _lacking("getattr", "name the attribute, or look the value up in a dict", REPORTS),
    repr: _lacking("repr", "use str", REPORTS),
    **{
        function: _lacking(function.__name__, "do this outside the kernel", LANGUAGE_GUIDE)
        for function in (open, eval, exec, bytes, bytearray, complex)
    },
}

LIBRARIES = ("builtins", "math")
"""The modules whose functions the vendor's compiler evaluates itself."""


def library_call(name: str) -> Restriction:
    problem = f"the vendor's compiler does not run Python, so it cannot call {name}"
    return Restriction(problem, LANGUAGE_GUIDE, "call it outside the kernel, and pass the result")


def foreign_class(kind: type) -> Restriction:
    problem = f"{kind.__name__} is not a class of NKI"
    instead = "derive it from nl.NKIObject and from nothing else, without __slots__"
    return Restriction(problem, LANGUAGE_GUIDE, instead)


def foreign_value(kind: type) -> Restriction:
    instead = "use numbers, strings, tensors, tuples, dicts and subclasses of nl.NKIObject"
    return _lacking(f"values of type {kind.__name__}", instead, LANGUAGE_GUIDE)
