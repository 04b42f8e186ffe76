from pathlib import Path

import spinperc_core.v1
from protos.generate import generate


def test_the_stubs_are_those_of_the_contracts(tmp_path):
    generate(tmp_path)
    committed = Path(spinperc_core.v1.__file__).parent
    fresh = {path.name: path.read_text() for path in tmp_path.glob("*.py*")}
    assert {path.name: path.read_text() for path in committed.glob("*.py*")} == fresh
