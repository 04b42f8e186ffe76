"""`spinperc up`, used through the Prefect UI in a real browser."""

import json
import os
import re
import shutil
import signal
import sqlite3
import threading
import time
from contextlib import closing

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import spinperc
from spinperc_flows.study_file import preset_names
from tests.ports import can_share, can_take
from tests.system.running import Machine, finish, wait_for

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def up(tmp_path_factory, cache, minio_program):
    with Machine(tmp_path_factory.mktemp("up"), cache) as machine:
        installed = machine.home / "minio"  # spares a second download
        installed.mkdir()
        (installed / "prefix").symlink_to(minio_program.parent.parent)
        (installed / "complete").touch()
        machine.own_prefect = machine.use_prefect()
        machine.process = machine.start("up", "--minio", "--json")
        wait_for(lambda: machine.processes("serve", "dann"))
        machine.open_while_starting = [port for port in (4200, 8500, 9500) if can_take(port)]
        machine.addresses = json.loads(machine.process.stdout.readline())
        machine.env |= machine.addresses["environment"]
        login = tuple(machine.addresses["login"].split(":"))
        url = f"{machine.addresses['ui']}/api"
        with httpx.Client(base_url=url, auth=login, trust_env=False, timeout=60) as machine.api:
            yield machine


def test_every_preset_is_a_deployment_behind_the_login(up):
    deployments = up.api.post("/deployments/filter").json()
    assert sorted(deployment["name"] for deployment in deployments) == preset_names()
    assert up.api.post("/deployments/filter", auth=None).status_code == 401


def test_every_port_that_is_named_is_held_from_the_start_and_shared_with_nobody(up):
    assert up.open_while_starting == []
    ports = set(re.findall(r"127\.0\.0\.1:(\d+)", json.dumps(up.addresses)))
    assert len(ports) == 10 and not any(can_share(int(port)) for port in ports)
    token = {"authorization": f"Bearer {up.addresses['token']}"}
    for url in up.addresses["metrics"].values():
        assert "spinperc_calls" in httpx.get(url, headers=token, trust_env=False).text


@pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not installed")
def test_a_run_from_the_form_shows_its_artifacts(up, monkeypatch):
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1300, "height": 1400})
        page.set_default_timeout(60_000)
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(up.addresses["ui"])
        page.locator("input[type=password]").fill(up.addresses["login"])
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Deployments").first.click()
        page.get_by_role("link", name="quick").click()
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_text("Custom run").click()

        expect(page.get_by_text("Lattices at each point.")).to_be_visible()
        samples = page.get_by_role("spinbutton", name="samples")
        expect(samples).to_have_value("1000")
        samples.fill("128")
        page.get_by_role("spinbutton", name="members").fill("2")
        page.get_by_role("spinbutton", name="steps").fill("60")
        with page.expect_response("**/create_flow_run") as created:
            page.get_by_role("button", name="Submit").click()

        run = created.value.json()
        assert run["parameters"]["study"]["samples"] == 128
        assert final_state(up, run) == "COMPLETED"
        page.goto(f"{up.addresses['ui']}/v2/runs/flow-run/{run['id']}")
        page.get_by_role("tab", name="Artifacts").click()
        for key in ("progress", "estimates", "report"):
            expect(page.get_by_text(key, exact=True).first).to_be_visible()
        artifacts = {each["key"]: each for each in up.api.post("/artifacts/filter").json()}
        page.goto(f"{up.addresses['ui']}/v2/artifacts/artifact/{artifacts['estimates']['id']}")
        expect(page.get_by_role("cell", name="Wrapping").first).to_be_visible()
        figure = next(each for each in artifacts.values() if each["type"] == "image")
        page.goto(f"{up.addresses['ui']}/v2/artifacts/artifact/{figure['id']}")
        page.wait_for_function("[...document.images].some(image => image.naturalWidth > 500)")
        assert all(url.startswith((up.addresses["ui"], "data:", "blob:")) for url in requested)

    assert artifacts["progress"]["data"] == 100
    named = {"task_runs": {"name": {"any_": ["sample L=16 T=4.47", "dann L=16"]}}}
    wait_for(lambda: up.api.post("/task_runs/count", json=named).json() == 2)
    command = artifacts["report"]["data"].split("```")[1].split()
    up.spinperc(*command[1:])
    assert (up.folder / "report/report.html").exists()
    monkeypatch.setenv("SPINPERC_HOME", str(up.home))  # enough to find the endpoint
    assert spinperc.classify(spinperc.sample(16, 3.5, 4).spins, "quick").probability.min() > 0.5
    noise = spinperc.classify(np.random.default_rng(0).random((4, 16, 16, 16)) < 0.8, "quick")
    assert np.isnan(noise.probability).all() and "study 'quick'" in noise.study


def final_state(up, run):
    def ended():
        state = up.api.get(f"/flow_runs/{run['id']}").json()["state_type"]
        return state in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and state

    return wait_for(ended, seconds=300)


def test_a_run_is_accepted_once_while_the_database_is_busy(up):
    deployment = up.api.get("/deployments/name/spinperc/site").json()
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    path = up.home / "up/prefect/prefect.db"
    with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as database:
        database.execute("BEGIN IMMEDIATE")
        (release := threading.Timer(1, database.rollback)).start()
        url = f"/deployments/{deployment['id']}/create_flow_run"
        answer = up.api.post(url, json={"name": "patient", "state": later})
        release.join()
    assert answer.status_code == 201
    named = {"flow_runs": {"name": {"any_": ["patient"]}}}
    assert up.api.post("/flow_runs/count", json=named).json() == 1


def test_cancelling_stops_the_work_in_the_services(up):
    deployment = up.api.get("/deployments/name/spinperc/paper").json()
    study = deployment["parameters"]["study"] | {"algorithm": "wolff", "samples": 10**6}
    url = f"/deployments/{deployment['id']}/create_flow_run"
    run = up.api.post(url, json={"parameters": {"study": study}}).raise_for_status().json()
    (sampler,) = up.processes("serve", "sampler")

    def busy():
        before = sum(sampler.cpu_times()[:2])
        time.sleep(0.5)
        return sum(sampler.cpu_times()[:2]) - before > 0.05

    wait_for(busy)
    up.api.post(f"/flow_runs/{run['id']}/set_state", json={"state": {"type": "CANCELLING"}})
    assert final_state(up, run) == "CANCELLED"
    wait_for(lambda: not busy(), seconds=5)


def test_the_users_own_prefect_is_left_alone(up):
    assert not list(up.own_prefect.iterdir())


def test_no_secret_is_logged_and_ctrl_c_stops_it_all(up):
    assert "already running" in up.spinperc("up", status=2).stderr
    shown = up.api.post("/logs/filter").text + up.api.post("/artifacts/filter").text
    shown += "".join(log.read_text() for log in (up.home / "up/logs").iterdir())
    secrets = [path.read_text() for path in (up.home / "secrets").glob("[a-z]*")]
    assert len(secrets) == 3 and not any(secret in shown for secret in secrets)
    up.process.send_signal(signal.SIGINT)
    finish(up.process)
    assert up.processes() == []
    with pytest.raises(httpx.ConnectError):
        httpx.get(up.addresses["environment"]["SPINPERC_S3_ENDPOINT"], trust_env=False)
