"""What can be checked of the CUDA path on any machine."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import spinperc
from spinperc_sampler import devices

SWEEP = "uint64[::1], int64, int64, uint64[:, ::1], uint64[:, ::1]"
SIGNATURES = {
    "sweep.update_colour": f"{SWEEP}, int64",
    "sweep.record_in_one_block": f"{SWEEP}, int64, int64, uint64[::1]",
    "sweep.pack": "uint64[::1], uint64[::1], int64",
    "sweep.mask": "uint64[::1], uint64, uint64",
    "swendsen_wang.separate": "int32[::1], int32[::1], uint64[:, ::1], float64",
    "swendsen_wang.join": "uint64[::1], int64, int64, int32[::1], uint64[:, ::1], uint64",
    "swendsen_wang.weigh": "int32[::1], int32[::1]",
    "swendsen_wang.paint": "uint64[::1], int64, int32[::1], int32[::1], boolean",
}


def run_device_tests(*options, **environment):
    tests = Path(__file__).with_name("on_device.py")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--noconftest", "-p", "no:cacheprovider", *options, tests],
        cwd=tests.parents[2],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]


def test_the_kernels_in_the_simulator():
    run_device_tests(NUMBA_ENABLE_CUDASIM="1")


def test_the_kernels_compiled_for_the_cpu():
    run_device_tests(
        "-p", "tests.gpu.on_cpu", "-k", "enumeration or uncorrelated or 12-4.5115-0-auto"
    )


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_kernels_compile_for_the_h100(name, monkeypatch):
    from numba import cuda

    from spinperc_sampler.cuda import replicas

    h100 = SimpleNamespace(compute_capability=(9, 0))  # device functions ask for the current GPU
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: h100)
    module, function = name.split(".")
    kernel = getattr(getattr(replicas, module), function)
    ptx, _ = cuda.compile_ptx(kernel.py_func, f"void({SIGNATURES[name]})", cc=(9, 0))
    assert ".target sm_90" in ptx
    # The simulator cannot show Numba turning a mix of signed and unsigned words into floats.
    assert ("f64" in ptx) == (function == "separate")


def test_cuda_without_a_gpu_is_refused(monkeypatch):
    monkeypatch.setattr(devices, "why_no_gpu", lambda: "there is none")
    with pytest.raises(spinperc.InputError, match="needs a CUDA GPU, but there is none"):
        spinperc.sample(4, 4.0, 1, device="cuda")
    assert spinperc.sample(4, 4.0, 1, device="auto").diagnostics.device == "cpu"


def test_wolff_is_refused_on_the_gpu():
    with pytest.raises(spinperc.InputError, match="'wolff' runs only on the CPU"):
        spinperc.sample(4, 4.0, 1, algorithm="wolff", device="cuda")


def test_sampling_needs_only_numpy_and_numba():
    script = "import spinperc, sys; spinperc.sample(4, 4.0, 1, device='cpu'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"grpc", "pydantic", "filelock", "numba.cuda", "rich"} & set(loaded)
