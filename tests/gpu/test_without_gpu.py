"""What can be checked of the CUDA kernel on any machine."""

import os
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numba
import pytest

pytestmark = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs numba-cuda")

# What a machine with a GPU may lack.
LARGE = ("tensorflow", "keras", "prefect", "minio", "grpc", "pydantic")


def run_python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-5000:]
    return done.stdout


def run_device_tests(*options, **environment):
    pytest = ["-m", "pytest", "--noconftest", "-p", "no:cacheprovider"]
    run_python(*pytest, *options, "tests/gpu/on_device.py", **environment)


def test_the_kernel_in_the_simulator():
    run_device_tests(NUMBA_ENABLE_CUDASIM="1")


@pytest.mark.slow
def test_the_kernel_compiled_for_the_cpu():
    quick = "not (agrees_with or large_square) or 12-4.5115-0-auto"
    run_device_tests("-p", "tests.gpu.on_cpu", "-k", quick)


def test_the_kernel_compiles_for_the_h100(monkeypatch):
    from spinperc_sampler.cuda import program, runtime, workspace
    from tests.gpu.counting import Count, CountingGpu

    launched = []
    monkeypatch.setattr(runtime, "Gpu", lambda: CountingGpu(Count()))
    monkeypatch.setattr(CountingGpu, "launch", lambda *arguments: launched.extend(arguments[3:]))
    workspace.Workspace(workspace.Shape(4, 3))
    signature = tuple(map(numba.typeof, launched))

    h100 = SimpleNamespace(compute_capability=(9, 0))  # device functions ask for the current GPU
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: h100)
    ptx, _ = runtime.cuda.compile_ptx(program.run.py_func, signature, cc=(9, 0))
    assert ".target sm_90" in ptx and "cudaCGSynchronize" in ptx

    # The simulator cannot show Numba turning a mix of signed and unsigned words into floats.
    with_floats = {
        name
        for module in ("generators", "readout", "sweep", "swendsen_wang")
        for name, function in vars(import_module(f"spinperc_sampler.cuda.{module}")).items()
        for compiled in getattr(function, "overloads", {}).values()
        if "float64" in map(str, compiled.fndesc.typemap.values())
    }
    assert with_floats == {"logistic", "choose", "separate"}


def test_the_kernel_its_tests_and_its_benchmark_need_only_numpy_and_numba():
    script = "import sys, benchmarks.gpu, tests.gpu.on_device; print(*sys.modules)"
    assert not set(LARGE) & set(run_python("-c", script).split())
