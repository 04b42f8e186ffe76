"""`make check-cluster`: deploy/ under a real kubelet, which runs in a QEMU guest.

It needs root, the images that `make images ENGINE=buildah` built, and the programs that
docs/deployment.md lists. The tests follow the manual's steps, in order, on one cluster.
"""

import base64
import io
import json
import re
import shutil
import subprocess
import tempfile
import time
import zipfile
from pathlib import Path

import httpx
import numpy as np
import pytest

import spinperc
from spinperc.api.classification import REQUEST_SECONDS
from spinperc.local.ports import LOOPBACK
from spinperc.local.processes import Supervisor, python
from spinperc_core.settings import SERVICES
from spinperc_flows.study_file import load_study
from tests.deploy import node
from tests.deploy.cluster import KERNELS, output, require_own_network
from tests.deploy.manifests import of_kind, pods, with_overlays

STUDY = ["sizes=[6,8,10]", "samples=200", "refine=[]", "scan.step=0.4"]
STUDY += ["dann.members=2", "dann.steps=30"]
PATIENCE = 3600  # seconds for any one step


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    require_own_network()
    output("ip", "link", "set", "lo", "up")
    logs = tmp_path_factory.mktemp("logs")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        root = node.make_root(folder)
        with Supervisor(logs) as supervisor:
            api = node.start_control_plane(supervisor, folder)
            node.boot(api, root)
            try:
                deploy(api, folder)
                yield api
            finally:
                (logs / "pods.txt").write_text(api.attempt("describe", "pods").stdout)


def deploy(api, folder):
    wait(api, lambda: api.get("nodes"))
    api.kubectl("wait", "--for=condition=Ready", "node/localhost", f"--timeout={PATIENCE}s")
    api.kubectl("apply", "-f", node.GUEST / "volumes.yaml")
    manifests = with_overlays([], folder)
    shutil.copytree(node.GUEST / "patience", manifests / "patience")
    with (manifests / "Kustomization").open("a") as kustomization:
        kustomization.write("  - patience\n")
    api.kubectl("apply", "-k", manifests)
    api.kubectl(
        "wait", "--for=condition=Available", "deployment", "--all", f"--timeout={PATIENCE}s"
    )


def wait(api, done):
    deadline = time.monotonic() + PATIENCE
    while not done():
        deaths = [name for name, child in api.supervisor.children.items() if child.tether.poll()]
        assert not deaths and time.monotonic() < deadline, f"see {api.supervisor.logs}"
        time.sleep(10)


def secret(api, name):
    (found,) = api.get(f"secret/{name}")
    (value,) = found["data"].values()
    return base64.b64decode(value).decode()


def forward(api, service, port):
    """Each forward is new, since one ends with its pod."""
    name = f"forward-{len(api.supervisor.children)}"
    command = api.command("port-forward", f"service/{service}", f":{port}")
    log = api.supervisor.start(name, command, api.env).log
    wait(api, lambda: "Forwarding from" in log.read_text())
    return re.search(rf"{LOOPBACK}:\d+", log.read_text())[0]


def inside(api, name, line):
    return api.attempt("exec", f"deploy/{name}", "--container=spinperc", "--", "sh", "-c", line)


def replace(api, name):
    """Delete a StatefulSet's pod, and wait for the next."""
    (old,) = api.get(f"pod/{name}-0")
    api.kubectl("delete", f"pod/{name}-0")
    api.kubectl("rollout", "status", f"statefulset/{name}", f"--timeout={PATIENCE}s")
    (new,) = api.get(f"pod/{name}-0")
    assert new["metadata"]["uid"] != old["metadata"]["uid"]


@pytest.fixture(scope="module")
def prefect(api):
    url, login = f"http://{forward(api, 'prefect', 4200)}", secret(api, "prefect")
    options = {"auth": tuple(login.split(":")), "timeout": 600, "trust_env": False}
    with httpx.Client(base_url=url, headers={"Connection": "close"}, **options) as client:
        yield client


def ask(prefect, path, body=None):
    reply = prefect.request("GET" if body is None else "POST", f"/api{path}", json=body)
    return reply.raise_for_status().json()


def lend_kernels(api, name):
    """Those of `make check-images`. `kubectl cp` gives up on a slow pod after 5 s."""
    archive = subprocess.check_output(["tar", "-c", "-C", KERNELS / name, "."])
    unpack = "mkdir -p /tmp/numba && tar -x -C /tmp/numba"
    command = api.command("exec", "-i", f"deploy/{name}", "--", "sh", "-c", unpack)
    subprocess.run(command, input=archive, env=api.env, check=True)


@pytest.fixture(scope="module")
def run(api, prefect):
    """The path of a finished run."""
    for name in SERVICES:
        lend_kernels(api, name)
    deployment = ask(prefect, "/deployments/name/spinperc/quick")["id"]
    parameters = {"study": load_study("quick", STUDY).model_dump(mode="json")}
    started = ask(prefect, f"/deployments/{deployment}/create_flow_run", {"parameters": parameters})
    path = f"/flow_runs/{started['id']}"
    wait(api, lambda: ask(prefect, path)["state_type"] not in ("SCHEDULED", "PENDING", "RUNNING"))
    state = ask(prefect, path)["state"]
    assert state["type"] == "COMPLETED", state["message"]
    return path


def report(prefect):
    """Its files by name, which the `prefect` pod reads from the store."""
    artifacts = {each["key"]: each["data"] for each in ask(prefect, "/artifacts/filter", {})}
    _, link = re.findall(r"\]\((/reports/.*?)\)", artifacts["report"])
    with zipfile.ZipFile(io.BytesIO(prefect.get(link).raise_for_status().content)) as archive:
        return {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}


def test_every_pod_is_ready_at_its_first_start(api):
    running = [pod for pod in api.get("pods") if pod["status"]["phase"] != "Succeeded"]
    assert {pod["metadata"]["labels"]["app"] for pod in running} == set(pods()) - {"secrets"}
    for pod in running:
        (status,) = pod["status"]["containerStatuses"]
        assert (status["ready"], status["restartCount"]) == (True, 0), pod["metadata"]["name"]
    claims = [claim["status"]["phase"] for claim in api.get("persistentvolumeclaims")]
    assert claims == ["Bound"] * len(of_kind("StatefulSet"))


def test_a_pod_has_its_user_its_limits_and_a_read_only_root(api):
    shown = inside(api, "sampler", "id -u; cd /sys/fs/cgroup; cat memory.max cpu.max").stdout
    assert shown.splitlines() == ["10001", str(3 << 30), "200000 100000"]
    assert "Read-only file system" in inside(api, "sampler", "touch /var/tmp/file").stderr


def test_the_name_of_a_service_leads_to_its_pod(api):
    for pod in api.get("pods"):
        if (name := pod["metadata"]["labels"]["app"]) in SERVICES:
            found = inside(api, "flows", f"getent hosts {name}").stdout.split()
            assert found == [pod["status"]["podIP"], f"{name}.spinperc.svc.cluster.local"]


def test_a_study_runs_from_prefects_api(prefect, run):
    estimates = json.loads(report(prefect)["results.json"])["estimates"]
    assert set(estimates) >= {"pca", "dann", "wrapping"}
    assert estimates["pca"]["pearson"] > 0.99


def test_the_endpoint_classifies(api, run, tmp_path, monkeypatch):
    (hot,) = spinperc.sample(8, 5.5, 1).spins
    np.save(tmp_path / "two.npy", [np.ones_like(hot), hot])
    monkeypatch.setenv("SPINPERC_DANN_ADDRESS", forward(api, "dann", 8500))
    monkeypatch.setenv("SPINPERC_TOKEN", secret(api, "token"))
    command = python("-m", "spinperc", "classify", tmp_path / "two.npy", "--json")
    for _ in range(PATIENCE // REQUEST_SECONDS):  # emulated, compiling outlasts a call's deadline
        asked = subprocess.run(command, capture_output=True, text=True)
        if "Deadline Exceeded" not in asked.stderr:
            break
    assert asked.returncode == 0, asked.stderr
    ordered, disordered = json.loads(asked.stdout)["probability"]
    assert ordered > 0.5 > disordered


def test_data_survives_the_pod_of_minio(api, prefect, run):
    before = report(prefect)
    replace(api, "minio")
    assert report(prefect) == before


def test_runs_survive_the_pod_of_postgres(api, prefect, run):
    replace(api, "postgres")
    wait(api, lambda: prefect.get("/api/ready").is_success)
    assert ask(prefect, run)["state_type"] == "COMPLETED"


def test_the_manuals_command_exports_the_report(api, prefect, run):
    line = "cd $(mktemp -d) && spinperc export quick --what report --out . >&2 && cat results.json"
    assert inside(api, "flows", line).stdout.encode() == report(prefect)["results.json"]


def test_no_container_has_died(api, run):
    statuses = [each for pod in api.get("pods") for each in pod["status"]["containerStatuses"]]
    assert {status["restartCount"] for status in statuses} == {0}
