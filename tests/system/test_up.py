"""`spinperc up`, used through the Prefect UI in a real browser."""

import json
import os
import re
import shutil
import signal
import sqlite3
import threading
import time
import zipfile
from contextlib import closing, contextmanager

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import spinperc
from spinperc_core.store import catalog
from spinperc_flows.study_file import preset_description, preset_names
from tests.ports import can_share, can_take
from tests.system.running import Machine, finish, wait_for

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
PREFECT = "spinperc.local.prefect_server"
ENDLESS = {"algorithm": "wolff", "samples": 10**6}
SMALL = {"sizes": [6, 8, 10], "samples": 64, "refine": [], "measure_only": True}
SMALL |= {"scan": {"start": 0.2, "stop": 0.4, "step": 0.05}}
SMALL |= {"target_error": None, "target_nu_error": None}


@pytest.fixture(scope="module")
def up(tmp_path_factory, minio_program):
    with Machine(tmp_path_factory.mktemp("up")) as machine:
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
    assert sorted(each["name"] for each in deployments) == preset_names()
    for each in deployments:
        assert each["description"] == preset_description(each["name"])
        assert re.search(r"It takes about .* on two cores", each["description"])
    assert up.api.post("/deployments/filter", auth=None).status_code == 401


def test_every_port_that_is_named_is_held_from_the_start_and_shared_with_nobody(up):
    assert up.open_while_starting == []
    ports = set(re.findall(r"127\.0\.0\.1:(\d+)", json.dumps(up.addresses)))
    assert len(ports) == 10 and not any(can_share(int(port)) for port in ports)
    token = {"authorization": f"Bearer {up.addresses['token']}"}
    for url in up.addresses["metrics"].values():
        assert "spinperc_calls" in httpx.get(url, headers=token, trust_env=False).text


@pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not installed")
@pytest.mark.slow
def test_a_run_from_the_form_leads_to_its_report(up, monkeypatch):
    quick = deployment(up, "quick")
    lighter = quick["parameters"]["study"] | {"sizes": [8, 10, 16], "confusion": {"enabled": False}}
    up.api.patch(f"/deployments/{quick['id']}", json={"parameters": {"study": lighter}})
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
        page.get_by_label("Run Name").fill("my-run")
        page.get_by_role("spinbutton", name="members").fill("2")
        page.get_by_role("spinbutton", name="steps").fill("60")
        with page.expect_response("**/create_flow_run") as created:
            page.get_by_role("button", name="Submit").click()

        run = created.value.json()
        assert run["parameters"]["study"]["samples"] == 128
        assert final_state(up, run) == "COMPLETED"
        page.goto(f"{up.addresses['ui']}/v2/runs/flow-run/{run['id']}")
        page.get_by_role("tab", name="Artifacts").click()
        expect(page.get_by_text("my-run").first).to_be_visible()
        for key in ("progress", "answer", "estimates", "report"):
            expect(page.get_by_text(key, exact=True).first).to_be_visible()
        page.get_by_role("heading", name="estimates").click()
        expect(page.get_by_text(re.compile("^(Answer|No answer): "))).to_be_visible()
        expect(page.get_by_role("cell").first).to_have_text("Wrapping")
        expect(page.get_by_role("cell", name="DANN").last).to_be_visible()  # past ten rows
        page.go_back()
        page.get_by_role("heading", name="report").click()
        page.wait_for_function("[...document.images].some(image => image.naturalWidth > 500)")
        with page.expect_download() as archive:
            page.get_by_role("link", name="download it").click()
        page.get_by_role("link", name="Open the report").click()

        page.wait_for_url("**/report.html")
        assert "quick" in page.title()
        assert page.evaluate("document.images[0].decode().then(() => 'drawn')") == "drawn"
        # Whatever the page held, it could reach neither the UI's login nor the API.
        assert page.evaluate("window.origin") == "null"
        assert page.evaluate("fetch('/api/health').then(() => 'sent', () => 'no')") == "no"
        downloaded = {}
        for name in ("wrapping.pdf", "wrapping.csv"):
            with page.expect_download() as download:
                page.locator(f"a[download='{name}']").first.click()
            downloaded[name] = download.value.path().read_bytes()
        assert all(url.startswith((up.addresses["ui"], "data:", "blob:")) for url in requested)
        assert httpx.get(page.url, trust_env=False).status_code == 401

        (entry,) = catalog.finished_studies(up.store, "quick")
        with zipfile.ZipFile(archive.value.path()) as files:
            assert len(files.namelist()) == len(entry.files)
            stored = catalog.get_file(up.store, entry.files["report.html"])
            assert files.read(f"spinperc-{entry.id}/report.html") == stored
            for path in ("figures/wrapping.pdf", "tables/wrapping.csv"):
                assert files.read(f"spinperc-{entry.id}/{path}") == downloaded[path.split("/")[1]]

    assert progress_of(up, run)["data"] == 100
    named = {"task_runs": {"name": {"any_": ["sample L=16 T=4.47", "dann L=16"]}}}
    wait_for(lambda: up.api.post("/task_runs/count", json=named).json() == 2)
    wait_for(lambda: "The report is ready" in log_of(up, run))
    assert "L = 16 is measured" in log_of(up, run) and log_of(up, run).count("\n") < 40
    monkeypatch.setenv("SPINPERC_HOME", str(up.home))  # enough to find the endpoint
    assert spinperc.classify(spinperc.sample(16, 3.5, 4).spins, "quick").probability.min() > 0.5
    noise = spinperc.classify(np.random.default_rng(0).random((4, 16, 16, 16)) < 0.8, "quick")
    assert np.isnan(noise.probability).all() and "study 'quick'" in noise.study


def cancel(up, run):
    up.api.post(f"/flow_runs/{run['id']}/set_state", json={"state": {"type": "CANCELLING"}})


def state_of(up, run):
    return up.api.get(f"/flow_runs/{run['id']}").json()["state_type"]


def final_state(up, run):
    def ended():
        state = state_of(up, run)
        return state in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and state

    return wait_for(ended, seconds=300)


def deployment(up, preset):
    return up.api.get(f"/deployments/name/spinperc/{preset}").json()


def start(up, preset, **fields):
    found = deployment(up, preset)
    body = {"parameters": {"study": found["parameters"]["study"] | fields}}
    url = f"/deployments/{found['id']}/create_flow_run"
    return up.api.post(url, json=body).raise_for_status().json()


def records_of(up, run, kind):
    time.sleep(0.1)  # these are polled
    return up.api.post(f"/{kind}/filter", json={"flow_runs": {"id": {"any_": [run["id"]]}}}).json()


def progress_of(up, run):
    artifacts = records_of(up, run, "artifacts")
    return next((each for each in artifacts if each["key"] == "progress"), None)


def task_states(up, run):
    return {task["state_type"] for task in records_of(up, run, "task_runs")}


def log_of(up, run):
    lines = up.api.post("/logs/filter", json={"logs": {"flow_run_id": {"any_": [run["id"]]}}})
    return "\n".join(line["message"] for line in lines.json())


def test_a_run_is_accepted_once_while_the_database_is_busy(up):
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    path = up.home / "up/prefect/prefect.db"
    with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as database:
        database.execute("BEGIN IMMEDIATE")
        (release := threading.Timer(1, database.rollback)).start()
        url = f"/deployments/{deployment(up, 'site')['id']}/create_flow_run"
        answer = up.api.post(url, json={"name": "patient", "state": later})
        release.join()
    assert answer.status_code == 201
    named = {"flow_runs": {"name": {"any_": ["patient"]}}}
    assert up.api.post("/flow_runs/count", json=named).json() == 1


def test_a_cancel_stops_the_services_and_leaves_no_failure(up):
    run = start(up, "paper", **ENDLESS)
    (sampler,) = up.processes("serve", "sampler")

    def busy():
        before = sum(sampler.cpu_times()[:2])
        time.sleep(0.5)
        return sum(sampler.cpu_times()[:2]) - before > 0.05

    wait_for(busy)
    cancel(up, run)
    assert final_state(up, run) == "CANCELLED"
    wait_for(lambda: not busy(), seconds=5)
    wait_for(lambda: "CANCELLED" in (states := task_states(up, run)) and "RUNNING" not in states)
    assert not task_states(up, run) & {"FAILED", "CRASHED"}
    wait_for(lambda: "was cancelled" in log_of(up, run))
    assert "Traceback" not in log_of(up, run) and "Error" not in log_of(up, run)
    assert progress_of(up, run)["description"].startswith("Stopped")


def test_a_study_goes_on_while_prefect_does_not_answer(up):
    (sampler,), (prefect,) = up.processes("serve", "sampler"), up.processes(PREFECT)
    with suspended(sampler):
        run = start(up, "site", **SMALL)
        wait_for(lambda: progress_of(up, run))
        prefect.suspend()
    try:
        wait_for(lambda: catalog.finished_studies(up.store, "site"))
    finally:
        prefect.resume()
    assert final_state(up, run) == "COMPLETED"
    assert progress_of(up, run)["data"] == 100


@contextmanager
def suspended(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def test_a_run_whose_process_dies_has_crashed_with_no_task_left_running(up):
    wait_for(lambda: not up.processes("prefect.engine"))
    run = start(up, "paper", **ENDLESS)
    wait_for(lambda: "RUNNING" in task_states(up, run))
    (process,) = up.processes("prefect.engine")
    process.kill()
    assert final_state(up, run) == "CRASHED"
    wait_for(lambda: task_states(up, run) == {"CANCELLED"})


@pytest.mark.slow
def test_a_new_runner_ends_the_runs_of_the_last_and_keeps_what_was_saved(up):
    run = start(up, "paper", **ENDLESS)
    fk, site = (deployment(up, name) for name in ("fk", "site"))
    edits = {
        "parameters": {"study": fk["parameters"]["study"] | {"samples": 64}},
        "description": "Mine",
        "tags": ["mine"],
        "concurrency_limit": 2,
        "paused": True,
        "schedules": [{"schedule": {"cron": "0 0 1 1 *"}, "active": False}],
    }
    up.api.patch(f"/deployments/{fk['id']}", json=edits).raise_for_status()
    saved = deployment(up, "fk")
    older = {"parameters": {"study": {"name": "older"}}, "version": "of another release"}
    up.api.patch(f"/deployments/{site['id']}", json=older).raise_for_status()

    # A run with no process, as a stopped `up` leaves it, which its user then tried to cancel.
    url = f"/deployments/{site['id']}/create_flow_run"
    left = up.api.post(url, json={"state": {"type": "RUNNING"}}).json()
    cancel(up, left)
    assert state_of(up, left) == "CANCELLING"

    wait_for(lambda: "RUNNING" in task_states(up, run))
    (runner,) = up.processes("spinperc_flows.deployments")
    runner.kill()
    assert final_state(up, left) == "CANCELLED"
    assert final_state(up, run) == "CRASHED"
    assert task_states(up, run) == {"CANCELLED"}
    assert not up.processes("prefect.engine")
    kept = deployment(up, "fk")
    assert kept["updated"] > saved["updated"] and kept["global_concurrency_limit"]["limit"] == 2
    assert {name: kept[name] for name in edits} == {name: saved[name] for name in edits}
    assert deployment(up, "site")["parameters"] == site["parameters"]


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
