import os

import pytest

from spinperc.local.processes import Supervisor, python
from spinperc_core.errors import UnavailableError


def test_a_child_that_keeps_dying_is_reported_with_its_last_words(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        child = supervisor.start("sampler", python("-c", "exit('no luck')"), os.environ)
        with pytest.raises(UnavailableError, match=r"sampler .* status 1.*no luck"):
            supervisor.wait_until(lambda: False)
    assert child.log.read_text().count("no luck") == 3
