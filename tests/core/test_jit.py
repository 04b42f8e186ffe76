import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from spinperc_core.lattice import pack

print(pack(np.eye(4)[None]).mask().sum(), "numba.np.arraymath" in sys.modules)
"""


def test_only_the_first_process_loads_the_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    printed = [subprocess.check_output([sys.executable, "-c", PROGRAM]) for _ in range(2)]
    assert printed == [b"4 True\n", b"4 False\n"]
