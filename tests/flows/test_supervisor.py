import os
import socket
import subprocess

import psutil
import pytest

from spinperc.local.ports import LOOPBACK, listening, shared_socket
from spinperc.local.processes import Supervisor, python
from spinperc.local.stack import base_environment
from spinperc_core.errors import UnavailableError
from tests.ports import can_share, can_take, free_port
from tests.system.running import wait_for


def test_a_child_that_keeps_dying_is_reported_with_its_last_words(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        child = supervisor.start("sampler", python("-c", "exit('no luck')"), os.environ)
        with pytest.raises(UnavailableError, match=r"sampler .* status 1.*no luck"):
            supervisor.wait_until(lambda: False)
    assert child.log.read_text().count("no luck") == 3


FORKING_PARENT = """
import os, pathlib, sys, time
from spinperc.local.processes import Supervisor
with Supervisor(pathlib.Path(sys.argv[1])) as supervisor:
    child = supervisor.start("sleeper", ["sleep", "600"], os.environ)
    if not (fork := os.fork()):
        time.sleep(600)
        os._exit(0)
    print(child.tether.pid, fork, flush=True)
    input()
"""


@pytest.mark.parametrize("killed", [False, True])
def test_children_end_with_a_parent_whose_fork_lives_on(tmp_path, killed):
    command = python("-c", FORKING_PARENT, str(tmp_path))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        tether, fork = (psutil.Process(int(pid)) for pid in parent.stdout.readline().split())
        try:
            (child,) = wait_for(tether.children)
            parent.kill() if killed else os.write(parent.stdin.fileno(), b"\n")
            parent.wait(30)
            child.wait(30)
            assert fork.is_running()
        finally:
            fork.kill()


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
