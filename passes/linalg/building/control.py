"""Functions, branches and loops on tensors."""

from collections.abc import Callable, Sequence

from neuron_mlir.passes.linalg.building.values import Value, emit, region

Body = Callable[..., Sequence[Value]]


def branch(condition: Value, chosen: Body, otherwise: Body) -> list[Value]:
    (first, results), (second, _) = (
        region([], [], "scf.yield", side) for side in (chosen, otherwise)
    )
    op = emit(
        "scf.if", [_truth(condition).ssa], [each.ssa.type for each in results], [first, second]
    )
    return [Value(result, like.dtype) for result, like in zip(op.results, results, strict=True)]


def repeat(state: Sequence[Value], goes_on: Callable[..., Value], step: Body) -> list[Value]:
    types, dtypes = [each.ssa.type for each in state], [each.dtype for each in state]
    test, _ = region(types, dtypes, "scf.condition", lambda *now: [_truth(goes_on(*now)), *now])
    body, _ = region(types, dtypes, "scf.yield", step)
    op = emit("scf.while", [each.ssa for each in state], types, [test, body])
    return list(map(Value, op.results, dtypes))


def _truth(condition: Value) -> Value:
    return condition[[0] * condition.rank].to("bool")
