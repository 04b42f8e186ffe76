import os
import socket

import pytest

from spinperc.local.ports import LOOPBACK, listening, shared_socket
from spinperc.local.processes import Supervisor, python
from spinperc.local.stack import base_environment
from spinperc_core.errors import UnavailableError
from tests.ports import can_share, can_take, free_port


def test_a_child_that_keeps_dying_is_reported_with_its_last_words(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        child = supervisor.start("sampler", python("-c", "exit('no luck')"), os.environ)
        with pytest.raises(UnavailableError, match=r"sampler .* status 1.*no luck"):
            supervisor.wait_until(lambda: False)
    assert child.log.read_text().count("no luck") == 3


def test_ports_are_held_before_a_child_listens_and_after_it_dies(tmp_path):
    wanted = free_port()
    with Supervisor(tmp_path) as supervisor:
        reserved = supervisor.reserve_port()
        assert supervisor.publish_port(reserved, wanted) == wanted
        for _ in range(2):
            assert not (listening(reserved) or can_take(reserved))
            assert not (can_take(wanted) or can_share(wanted))
            with shared_socket(reserved) as child:
                child.listen()
                with socket.create_connection((LOOPBACK, wanted), timeout=10) as user:
                    user.sendall(b"question")
                    user.shutdown(socket.SHUT_WR)
                    with child.accept()[0] as call:
                        call.sendall(call.makefile("rb").read().upper())
                    assert user.makefile("rb").read() == b"QUESTION"
    assert can_take(wanted)


def test_the_port_of_a_server_that_would_share_it_is_left_to_it(tmp_path):
    other = socket.create_server((LOOPBACK, 0), reuse_port=True)
    with other, Supervisor(tmp_path) as supervisor:
        theirs = other.getsockname()[1]
        assert supervisor.publish_port(supervisor.reserve_port(), theirs) != theirs


def test_relative_paths_lead_a_child_to_the_same_files(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPINPERC_TLS_CA", "ca.pem")
    monkeypatch.setenv("PYTHONPATH", "mine:/theirs")
    env = base_environment(settings)
    assert env["SPINPERC_TLS_CA"] == f"{tmp_path}/ca.pem"
    assert env["PYTHONPATH"] == f"{tmp_path}/mine:/theirs"
