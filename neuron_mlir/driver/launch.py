"""Running a module once, in the way that the current options ask for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from neuron_mlir import progress
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron.cores import only_program
from neuron_mlir.dialects.neuron.kernels import arch_of
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.driver.cache import machine_for
from neuron_mlir.driver.compiler import compile_in_place
from neuron_mlir.driver.dumps import Dump
from neuron_mlir.driver.options import current_options
from neuron_mlir.driver.output_comparison import require_same
from neuron_mlir.machine import Hbm, Machine
from neuron_mlir.machine.arguments import bind
from neuron_mlir.passes.nki.verify_target import VerifyTargetPass
from neuron_mlir.passes.pipeline import STAGES
from neuron_mlir.passes.upstream.convert_upstream_to_nki import ConvertUpstreamToNkiPass
from neuron_mlir.reference import Reference
from neuron_mlir.reference.unrounded import UnroundedHbm

DONE_BY_TRACING = (ConvertUpstreamToNkiPass, VerifyTargetPass)


def launch(
    module: ModuleOp,
    arrays: Sequence[object],
    named: Mapping[str, object],
    *,
    is_unrounded: bool = False,
    is_traced: bool = False,
) -> Hbm:
    """Run a verified module, which is used up, and return the memory that the run leaves."""
    options, cores = current_options(), only_program(module)
    done: Collection[type[ModulePass]] = DONE_BY_TRACING if is_traced else []
    if is_unrounded:  # no bundle can ask for that
        options = replace(options, use_reference=True)
    try:
        expected = None
        if options.use_reference and options.dump:
            Dump(options.dump, module)
        if options.use_reference or options.check_lowering:
            for check in STAGES["nki"]:
                if check not in done:
                    check().apply(make_context(), module)
            done = STAGES["nki"]
            reference = Reference(cores, arch_of(module))
            memory = UnroundedHbm if is_unrounded else Hbm
            expected = memory(reference.interface, bind(reference.interface, arrays, named))
            with progress.stage("running on the reference executor"):
                reference.run(expected)
            if options.use_reference:
                return expected
        machine = (
            machine_for(module, done) if is_traced else Machine(compile_in_place(module, done))
        )
        hbm = Hbm(machine.interface, bind(machine.interface, arrays, named))
        options.after_run(machine.image, machine.run(hbm, options.schedule, check=options.check))
        if expected is not None:
            require_same(hbm, expected)
    except Error as error:
        raise error.at(stack_of(cores[0])) from None
    return hbm


def executors(module: ModuleOp) -> list[Reference | Machine]:
    """Those that the current options ask for. The last gives the results."""
    options, found = current_options(), list[Reference | Machine]()
    if options.use_reference and options.dump:
        Dump(options.dump, module)
    if options.use_reference or options.check_lowering:
        checked = module.clone()
        for check in STAGES["nki"]:
            check().apply(make_context(), checked)
        found.append(Reference(only_program(checked), arch_of(checked)))
    return found if options.use_reference else [*found, Machine(compile_in_place(module))]
