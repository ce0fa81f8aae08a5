"""Python that the vendor's compiler refuses draws a warning at its line, and other Python none."""

import cProfile
import linecache
import sys
import textwrap
import warnings

import numpy as np
import pytest

import neuron_mlir
from neuron_mlir.tracing.subset import syntax

HEADER = """\
import collections, dataclasses, enum, functools, itertools, math
import nki, nki.isa as nisa, nki.language as nl, numpy as np
"""
X = np.ones((8, 4), np.float32)


def loaded(source, file):
    exec(compile(source, str(file), "exec"), names := {"__name__": "authors_kernels"})
    return names


def warnings_of(kernel, *args):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        neuron_mlir.trace(kernel, (X, *args))
    assert {each.message.code for each in seen} <= {"not-portable"}
    return [each.message for each in seen]


@pytest.fixture
def check(tmp_path):
    def check(source):
        """A line that ends in `# words` must draw a warning with those words, and no other any."""
        (file := tmp_path / "k.py").write_text(source := HEADER + textwrap.dedent(source))
        names, lines = loaded(source, file), enumerate(source.splitlines(), 1)
        found = warnings_of(names["kernel"], *names.get("ARGUMENTS", ()))
        wanted = {number: line.partition("  # ")[2] for number, line in lines if "  # " in line}
        assert sorted(w.stack[0].line for w in found) == sorted(wanted), list(map(str, found))
        for warning in found:
            assert wanted[warning.stack[0].line] in warning.message
            assert "the rule comes from" in str(warning)
        return found

    return check


REFUSED = [
    "y = [i for i in range(2)]  # comprehensions",
    "y = {str(i): i for i in range(2)}  # comprehensions",
    "y = max(i for i in range(2))  # generators",
    "f = lambda: 1  # lambdas",
    "def f():  # inner functions\n    pass\nf()",
    "def f(i):  # inner functions\n    pass\nnl.fori_loop(0, 2, f)\nf(0)",
    "def body(i):\n    y = {1, 2}  # sets\nnl.fori_loop(0, 2, body)",
    "try:  # `try`\n    pass\nfinally:\n    pass",
    "if x is None:\n    raise ValueError('no')  # `raise`",
    "if x is None:\n    with x:  # `with`\n        pass",
    "global y  # `global`",
    "import os  # `import`",
    "class C:  # classes inside\n    pass",
    "y = 1\ndel y  # `del`",
    "match 1:  # `match`\n    case _:\n        pass",
    "if y := 1:  # `:=`\n    pass",
    "y = set()  # sets",
    "y = getattr(x, 'shape')  # getattr",
    "y = x.dtype is nl.float32  # `is`",
    "y = f'{1.0:.2f}'  # format",
    "for i, j in ((1, 2),):  # unpacks\n    pass",
    "for i in ():  # `else`\n    pass\nelse:\n    pass",
    "options = {'src': x}\nnl.load(**options)  # **",
    "y = {(0, 1): x}  # keys",
    "y = {}\nfor i in range(2):\n    y[i] = x  # keys",
    "y = np.prod(x.shape)  # np.prod",
    "y = itertools.product((1,), (2,))  # itertools.product",
    "y = b'bytes'  # bytes",
]
TAKEN = [
    "y = x is None or None is not x",
    "def body(i):\n    nl.load(x)\nnl.fori_loop(0, 2, body_fun=body)",
    "nl.fori_loop(0, 2, lambda i: nisa.dma_copy(x, x))",
    "with nl.no_reorder():\n    nl.load(x)",
    "y = {'a': 1}\nfor i in range(2):\n    y[f'{i}'] = min(*x.shape)",
    "y = [0, 0]\nfor i in range(2):\n    y[i] = math.ceil(i / 2)",
    "y: set[int] = divmod(3, 2)\na, b = y",
    "if x is None:\n    np.prod(x.shape)",
    "if x is not None:\n    return None\nnp.prod(x.shape)",
    "assert x.ndim == 2, repr(x)",
    "nl.load(nl.shared_constant(np.ones((2, 2), np.float32)))",
    "nl.ndarray((8, 4), np.float32)",
]


@pytest.mark.parametrize("body", REFUSED + TAKEN)
@pytest.mark.parametrize("start", ["def kernel(x):", "def kernel(x):\n    f0(x)\ndef f0(x):"])
def test_statements(body, start, check):
    check(f"{start}\n{textwrap.indent(body, '    ')}\n")


@pytest.mark.parametrize(
    ("parameters", "words"),
    [("*, y=1", "keyword-only"), ("/", "positional-only"), ("*y", "*args"), ("**y", "**kwargs")],
)
def test_parameters(parameters, words, check):
    check(f"def kernel(x, {parameters}):  # {words}\n    pass")


def test_keywords_of_a_helper_matter_once_it_is_given_some(check):
    check("""
        def tile(shape, **options):
            return nl.ndarray(shape, nl.float32, **options)
        def kernel(x):
            tile(shape=(8, 4))
            tile((8, 4), name="a")  # **kwargs
    """)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("[1, 2]", "lists"),
        ("(1, [2])", "lists"),
        ("{1, 2}", "set"),
        ("{1: 2}", "keys"),
        ("np.int64(1)", "int64"),
        ("lambda: 0", "lambdas"),
        ("type('Plain', (), {})()", "Plain is not"),
        ("collections.namedtuple('Pair', 'a b')(1, 2)", "Pair is not"),
        ("type('Both', (nl.NKIObject, dict), {})()", "Both is not"),
        ("type('Slotted', (nl.NKIObject,), {'__slots__': ('a',)})()", "Slotted is not"),
        ("(1, 2.0, None, 'a', {'b': True}, nl.add, nl.sbuf, np.float32, slice(2))", ""),
        ("enum.Enum('Mode', 'a b').a", ""),
        ("nki.collectives.ReplicaGroup([[0, 1]])", ""),
        ("[[0, 1]]", ""),
    ],
)
def test_arguments(value, words, check):
    check(f"ARGUMENTS = [{value}]\ndef kernel(x, y):{f'  # {words}' * bool(words)}\n    pass")


def test_helpers_are_found_however_the_kernel_comes_by_them(check):
    found = check("""
        def in_table():
            return {1}  # sets
        def passed():
            return {2}  # sets
        def unnamed():
            return {3}
        @functools.cache
        def cached():
            return {4}  # sets
        @dataclasses.dataclass
        class Config(nl.NKIObject):
            def __post_init__(self):
                self.a = [i for i in ()]  # comprehensions
            def used(self):
                return {5}  # sets
            @staticmethod
            def static():
                return {6}  # sets
            def on_the_host(self):
                return {7}
        class Plain:
            pass
        TABLE, ARGUMENTS = {"f": in_table}, [passed]
        double = lambda t: nl.add(t, t)
        def kernel(x, function):
            TABLE["f"](), function(), cached(), Config().used(), Config.static()
            Plain()  # Plain is not
            double(nl.load(x))  # lambdas
    """)
    assert len(next(w for w in found if w.stack[0].line == 5).stack) == 2


def test_decorators_and_kernels_within_kernels_are_looked_through(check):
    check("""
        def logged(function):
            @functools.wraps(function)
            def wrapper(*args, **kwargs):
                return function(*args, **kwargs)
            return wrapper
        @nki.jit
        def inner(x):
            return {1}  # sets
        @nki.jit(mode="trace")
        @logged
        def kernel(x):
            inner(x)
            y = {2}  # sets
    """)


def test_a_kernel_may_be_a_lambda_among_others_on_its_line(check):
    check("other, kernel = lambda x: [y for y in ()], lambda x: None")


def test_the_body_of_such_a_lambda_is_read(check):
    check("other, kernel = lambda x: None, lambda x: [y for y in ()]  # comprehensions")


def test_an_installed_package_of_kernels_is_read_like_the_user_s_own(check, tmp_path, monkeypatch):
    (package := tmp_path / "site-packages" / "installed_kernels").mkdir(parents=True)
    (package / "__init__.py").write_text("import nki.language as nl")
    (package / "sizes.py").write_text("def half(n):\n    return n // 2")
    monkeypatch.syspath_prepend(package.parent)
    check("from installed_kernels.sizes import half\ndef kernel(x):\n    half(4)")


SOURCE = "def kernel(x):\n    'é'\n    y = {1}\n"


def test_a_file_with_a_byte_order_mark_and_carriage_returns(tmp_path):
    (file := tmp_path / "k.py").write_text(SOURCE, encoding="utf-8-sig", newline="\r\n")
    assert [w.stack[0].line for w in warnings_of(loaded(file.read_bytes(), file)["kernel"])] == [3]


def test_a_cell_of_a_notebook(monkeypatch):
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, SOURCE.splitlines(True), "<cell>"))
    assert [w.stack[0].line for w in warnings_of(loaded(SOURCE, "<cell>")["kernel"])] == [3]


def test_without_source_only_its_helpers_are_read():
    def helper():
        return {1}

    names = loaded("def kernel(x):\n    y = {helper().pop()}", "<none>")
    names["helper"] = helper
    assert [w.stack[0].file for w in warnings_of(names["kernel"])] == [__file__]


def test_each_function_is_read_once_and_no_hook_is_touched(monkeypatch):
    def kernel(x):
        hooks.append(sys.getprofile())

    hooks = []
    warnings_of(kernel)
    monkeypatch.delattr(syntax, "_definition")  # reading again would need it
    with cProfile.Profile() as profile:
        warnings_of(kernel)
    assert hooks[1] is profile
