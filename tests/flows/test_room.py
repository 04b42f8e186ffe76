"""A study that cannot fit is refused before any work. Disks and cgroups are stand-ins."""

import json
import resource
import shutil
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import spinperc
from spinperc.api.forecast import _scan_seconds, forecast, order_seconds
from spinperc_clusters import service as clusters
from spinperc_core import machine
from spinperc_core.errors import InputError
from spinperc_core.rpc.server import Service
from spinperc_flows import records, tasks
from spinperc_flows.calls import Services
from spinperc_flows.conduct import conduct
from spinperc_flows.engine import Threads
from spinperc_flows.footprint import footprint_of, outline_of
from spinperc_flows.holdings import Holdings
from spinperc_flows.imports import as_imported
from spinperc_flows.orders import imported_orders, scan_orders
from spinperc_flows.room import check_room
from spinperc_flows.study_file import load_study
from spinperc_pca.decomposition import check
from spinperc_sampler import service as sampler

GIB = 1 << 30
SMALL = {
    "dim": 2,
    "sizes": [16, 24, 32],
    "samples": 1024,
    "scan": {"start": 3.0, "stop": 3.6, "step": 0.2},
    "dann": {"enabled": False},
}
TOO_MUCH_DISK = {"sizes": [16, 32, 64], "samples": 2_000_000}


def with_pca_at(size):
    return {"sizes": [8, 16, size], "samples": 32, "dann": {"enabled": False}}


@pytest.fixture(autouse=True)
def disk(monkeypatch):
    disk = SimpleNamespace(total=250 * 10**9, free=69 * 10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: disk)
    return disk


@pytest.fixture(autouse=True)
def cgroups(tmp_path, monkeypatch):
    """Takes this process's lines of /proc/self/cgroup, and the files of the hierarchy."""
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path / "cgroup")

    def write(own, files):
        machine.OWN_CGROUPS.write_text(own)
        for name, limit in files.items():
            (machine.CGROUPS / name).parent.mkdir(parents=True, exist_ok=True)
            (machine.CGROUPS / name).write_text(f"{limit}\n")

    return write


@pytest.fixture
def measure(settings):
    """Does a study's scan as the flow would, by the flow's own tasks."""
    started = {"sampler": Service(sampler.register, settings)}
    started["clusters"] = Service(clusters.register, settings)
    addresses = {f"{name}_address": service.address for name, service in started.items()}

    def measure(study, orders=None):
        job = tasks.Job("", study, services, lambda *_: None)
        for order in orders or scan_orders(study):
            if order.summed:
                tasks.measure(job, order)
            elif order.imported:
                tasks.label(job, order)
            else:
                tasks.label(job, order, tasks.sample(job, order))

    with Services(settings.model_copy(update=addresses)) as services:
        yield measure
    for service in started.values():
        service.stop()


def still_needed(study, store):
    """As a share of what an empty store would need."""
    footprint = footprint_of(study, outline_of(study), 1)
    return footprint.total(Holdings(store).of(study, [])) / footprint.total()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (TOO_MUCH_DISK, r"about \d\.\d TB of disk, but .* has 69\.0 GB free; set measure_only"),
        (with_pca_at(192), r"^pca: at L = 192 .* 4\.64 GiB .* the limit is 4 GiB"),
        ({"pca": {"solver": "full"}, "samples": 10**5}, r'use the solver "lanczos"'),
    ],
    ids=["disk", "lanczos", "full"],
)
def test_python_and_the_flow_refuse_before_any_work(fields, words, home, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    monkeypatch.chdir(home.parent)
    study = load_study("quick", fields)
    with pytest.raises(InputError, match=words) as refusal:
        spinperc.run(study)
    with pytest.raises(InputError, match=words):
        conduct(study, Threads(), print)
    assert not list(home.parent.iterdir())
    assert str(forecast(study)).endswith(f"It would be refused here: {refusal.value}.")


@pytest.mark.parametrize(
    "fields",
    [
        TOO_MUCH_DISK | {"learn_up_to": 10, "sizes": [6, 8, 10, 64]},
        with_pca_at(192) | {"measure_only": True},
        with_pca_at(192) | {"pca": {"enabled": False}},
        {"target_error": 1e-3, "budget": 10**18, "model": "potts", "q": 3},
    ],
)
def test_what_fits_is_let_through(fields):
    assert forecast(load_study("quick", fields)).refusal is None


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step\n", {"job/memory.max": GIB, "job/step/memory.max": "max"}),
        ("0::/\n", {"memory.max": GIB}),
        ("5:cpu:/a\n4:memory:/job\n0::/\n", {"memory/job/memory.limit_in_bytes": GIB}),
        ("4:memory:/docker/unseen\n", {"memory/memory.limit_in_bytes": GIB}),
    ],
    ids=["version 2", "its container", "version 1", "its container"],
)
def test_a_cgroup_caps_pca_where_pca_runs_in_it(own, files, cgroups, store, settings):
    study = load_study("quick", with_pca_at(128))  # 1.4 GiB
    check_room(study, store, settings, pca_here=True)
    cgroups(own, files)
    with pytest.raises(InputError, match=r"cgroup .* allows 1 GiB"):
        check_room(study, store, settings, pca_here=True)
    with pytest.raises(InputError, match="cgroup"):
        check(100, 128**3, 1, "lanczos")  # the service
    check_room(study, store, settings, pca_here=False)


def test_the_flow_counts_its_cap_only_for_a_service_beside_it(cgroups, monkeypatch):
    class BegunError(Exception):
        pass

    def begin(*_):
        raise BegunError

    cgroups("0::/\n", {"memory.max": GIB})
    monkeypatch.setattr(records, "begin", begin)
    for address, outcome in (("127.0.0.1:8503", InputError), ("dns:///pca:8500", BegunError)):
        monkeypatch.setenv("SPINPERC_PCA_ADDRESS", address)
        with pytest.raises(outcome):
            conduct(load_study("quick", with_pca_at(128)), Threads(), print)


def command(*arguments, before=""):
    words = [sys.executable, "-m", "spinperc", "run", *map(str, arguments)]
    script = f'{before}\nexec "$@"'
    return subprocess.run(["sh", "-c", script, "sh", *words], capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these caps")
def test_the_command_refuses_under_ulimit(home):
    fields = "--set=sizes=[8, 16, 176]", "--set=samples=32", "--set=dann.enabled=false"
    done = command(*fields, "--out", home / "out", before=f"ulimit -v {3 << 20}")
    assert done.returncode == 2
    assert "3.57 GiB" in done.stderr and "ulimit -v allows 3 GiB" in done.stderr
    assert not home.exists()


def test_a_dry_run_of_the_largest_study_is_quick(tmp_path):
    """Loading the program takes half of the 2 s, so the study may take as long again."""
    scan = "{start = 1, stop = 2.999, step = 0.001}"
    finer = (f"{{start = {1 + i / 1e5}, stop = 2.99, step = 0.001}}" for i in range(1, 17))
    (tmp_path / "largest.toml").write_text(
        f"sizes = {list(range(16, 513, 16))}\nsamples = {10**8}\nscan = {scan}\n"
        f"refine = [{', '.join(finer)}]\n"
        f"across = {{parameter = 'field', values = {[i / 64 for i in range(64)]}}}"
    )

    def timed(study):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        printed = json.loads(command(study, "--dry-run", "--json").stdout)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, printed

    ratios = []
    for _ in range(3):  # a busy neighbour can double one run's CPU time
        (least, _), (most, printed) = timed("quick"), timed(tmp_path / "largest.toml")
        ratios.append(most / least)
    assert printed["points"] == 32 * 64 * (2000 + 16 * 1990)
    assert "PB of disk" in printed["refusal"]
    assert min(ratios) < 2


@pytest.mark.parametrize(
    "fields",
    [
        {"samples": 100_000, "learn_up_to": 16, "sizes": [8, 12, 16, 100, 256]},
        {"samples": 3_000_000, "measure_only": True, "sizes": [4, 16, 64]},
        {"samples": 100_000, "measure_only": True, "sizes": [4, 16, 128], "model": "potts", "q": 3},
    ],
)
def test_the_outline_stands_for_the_orders(fields):
    scan = {"start": 1, "stop": 6, "step": 1}
    study = load_study("quick", fields | {"scan": scan, "refine": []})
    orders, outline = scan_orders(study), outline_of(study)
    short, full = (footprint_of(study, each, 1) for each in (outline, Counter(orders)))
    assert short.counts == pytest.approx(full.counts)
    assert short.total() == pytest.approx(full.total(), rel=0.02)
    seconds = sum(order_seconds(study, order) for order in orders)
    assert _scan_seconds(study, outline) == pytest.approx(seconds, rel=0.02)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"measure_only": True, "samples": 10 * 1024, "sizes": [6, 8, 12]},
        {"model": "potts", "q": 3},
        {"temperature": 3, "scan": {"parameter": "bond_probability", "start": 0.4, "stop": 1}},
    ],
    ids=["kept", "measured", "potts", "bonds"],
)
def test_the_footprint_is_the_stores_and_is_needed_once(fields, measure, store):
    study = load_study(SMALL, fields)
    assert still_needed(study, store) == 1
    measure(study)
    used = sum(path.stat().st_size for path in store.root.rglob("*") if path.is_file())
    # It leaves out the files' headers, which count at these sizes.
    assert 0.85 * used < footprint_of(study, outline_of(study), 0).total() < 1.05 * used
    assert still_needed(study, store) == 0


def test_only_data_that_the_study_can_use_counts(measure, store, settings, disk):
    measure(study := load_study(SMALL))

    def share(**changes):
        return still_needed(load_study(SMALL, changes), store)

    assert share(name="another", samples=2048) == pytest.approx(0.5)
    assert share(scan={"start": 3.4, "stop": 4.0}) == pytest.approx(0.5)
    assert share(seed=2) == share(field=0.1) == share(boundary="open") == 1
    assert share(algorithm="wolff") == share(measure_only=True) == 1
    assert 0 < share(input="largest-minority") < share(clusters="fk") == share(neighbours=8) < 1

    disk.free = 0
    check_room(study, store, settings, pca_here=True)
    with pytest.raises(InputError, match="disk"):
        check_room(load_study(SMALL, {"seed": 2}), store, settings, pca_here=True)

    # A run that is killed leaves shards whose manifest was never written.
    for manifest in store.root.glob("*/*.json"):
        manifest.unlink()
    check_room(study, store, settings, pca_here=True)
    shutil.rmtree(store.root / "masks")
    with pytest.raises(InputError, match="disk"):
        check_room(study, store, settings, pca_here=True)


def test_the_moved_scans_of_a_phase_diagram_count(measure, store):
    study = load_study(SMALL, {"across": {"parameter": "field", "values": [0.1, 0.2]}})
    measure(study.at(0.1))
    assert 0.4 < still_needed(study, store) < 0.7
    measure(study.at(0.2, study.scan.model_copy(update={"start": 4.0, "stop": 4.6})))
    assert still_needed(study, store) == 0


def test_imported_lattices_need_room_only_for_what_comes_of_them(
    measure, store, settings, disk, tmp_path
):
    spins = np.random.default_rng(0).choice([-1, 1], (4 * 64, 16, 16))
    np.savez(tmp_path / "mine.npz", spins=spins, T=np.repeat([1.0, 2, 3, 4], 64))
    spinperc.import_lattices([tmp_path / "mine.npz"], name="mine")
    study = as_imported(load_study({"imported": ["mine"]}), store)
    disk.free = 0
    with pytest.raises(InputError, match="disk"):
        check_room(study, store, settings, pca_here=True)
    measure(study, imported_orders(study, store))
    check_room(study, store, settings, pca_here=True)
