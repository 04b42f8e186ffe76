"""Write the Python stubs of the contracts into the folder given."""

import subprocess
import sys
import tempfile
from pathlib import Path

PROTOS = Path(__file__).parent


def generate(target: Path) -> None:
    target.mkdir(exist_ok=True)
    (target / "__init__.py").write_text('"""Generated from protos/ by `make protos`."""\n')
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [f"--{kind}_out={scratch}" for kind in ("python", "pyi", "grpc_python")]
        command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTOS}", *outputs]
        subprocess.run([*command, *PROTOS.rglob("*.proto")], check=True)
        for stub in Path(scratch).rglob("*.py*"):
            # The stubs live in core, whereas protoc names them after the proto package.
            text = stub.read_text().replace("from spinperc.v1 ", "from spinperc_core.v1 ")
            if stub.name != "common_pb2_grpc.py":
                (target / stub.name).write_text(text)


if __name__ == "__main__":
    generate(Path(sys.argv[1]))
