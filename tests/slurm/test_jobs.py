"""The dispatcher and the jobs, with stand-ins for Slurm. check_slurm.py has the real one."""

import os
import subprocess

import numpy as np
import pytest

from spinperc.slurm import running
from spinperc.slurm.campaign import SlurmCampaign, completed_by, unit_of
from spinperc.slurm.dispatcher import MOST_LOSSES
from spinperc.slurm.job import run_pack
from spinperc.slurm.options import Options
from spinperc.slurm.units import Call, Reply, Unit, encode
from spinperc_clusters import service as clusters
from spinperc_core.errors import InputError, NotFoundError, SpinpercError, StoreError
from spinperc_core.rpc.server import Service
from spinperc_core.threads import no_progress
from spinperc_core.v1 import sampler_pb2
from spinperc_flows import tasks
from spinperc_flows.calls import Services
from spinperc_flows.engine import Threads
from spinperc_flows.orders import Order
from spinperc_flows.study_file import load_study
from spinperc_sampler import service as sampler

STUDY = load_study("site")
HALF_AN_HOUR = 1800  # so that a job of the default length takes one such unit


def units(count, seconds=HALF_AN_HOUR):
    """Units that no test runs."""
    requests = (encode(sampler_pb2.SampleRequest(seed=n)) for n in range(count))
    calls = (Call("sampler", "Sample", request) for request in requests)
    return [Unit(f"unit {n}", (call,), seconds) for n, call in enumerate(calls)]


def started(fake, work, **options):
    dispatcher = fake.dispatcher(**options)
    dispatcher.add(work)
    dispatcher.step()
    return dispatcher


def test_jobs_give_what_the_services_give_in_another_store(fake, settings, tmp_path):
    orders = [Order(8, 0.3, 64, kept=True), Order(8, 0.31, 64), Order(8, 0.32, 64, summed=True)]
    work = [unit_of(STUDY, order) for order in orders]
    dispatcher = started(fake, work)
    fake.run(*fake.queue())
    dispatcher.step()

    local = settings.model_copy(update={"home": tmp_path / "local"})
    servers = {"sampler": Service(sampler.register, local)}
    servers["clusters"] = Service(clusters.register, local)
    addresses = {f"{name}_address": server.address for name, server in servers.items()}
    with Services(local.model_copy(update=addresses)) as services:
        job = tasks.Job("local", STUDY, services, no_progress)
        expected = [tasks.label(job, o, tasks.sample(job, o)) for o in orders[:2]]
        expected.append(tasks.measure(job, orders[2]))
    for server in servers.values():
        server.stop()

    for unit, order, theirs in zip(work, orders, expected, strict=True):
        ours = completed_by(dispatcher.take(unit), order, (None if order.summed else job, job))
        assert ours.receipt == theirs.receipt
        assert ours.diagnostics == theirs.diagnostics
        np.testing.assert_equal(ours.observables.sums, theirs.observables.sums)


def test_the_script_runs_its_job_with_no_prefect_no_lock_and_no_settings(fake, home):
    unit = unit_of(STUDY, Order(8, 0.3, 64))
    started(fake, [unit], comment="'$(touch made)' `touch made`; touch made")
    env = {name: value for name, value in os.environ.items() if not name.startswith("SPINPERC_")}
    env |= {"SLURM_JOB_ID": "1", "PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(["bash", "script1"], cwd=fake.folder, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert len(fake.mailbox.find_reply(unit).results) == 2
    assert b" spinperc_sampler" in done.stderr and b" prefect" not in done.stderr
    assert not (home / "secrets").exists() and not (fake.folder / "made").exists()


def test_a_units_error_reaches_the_flow_and_is_not_kept(fake):
    order = Order(8, 0.3, 64, imported=f"imports/{0:032x}.json")
    dispatcher = started(fake, [unit := unit_of(STUDY, order)])
    fake.run(*fake.queue())
    dispatcher.step()
    job = tasks.Job("label", STUDY, None, no_progress)
    with pytest.raises(NotFoundError, match="is not in the store"):
        completed_by(dispatcher.take(unit), order, (None, job))
    assert not fake.mailbox.answered()


def test_a_requeued_job_leaves_finished_units_alone(fake, settings):
    first, second = (unit_of(STUDY, Order(8, p, 64)) for p in (0.3, 0.31))
    fake.mailbox.write_reply(first, earlier := Reply(["from before"]))
    run_pack(fake.mailbox.write_pack([first, second]), settings)
    assert fake.mailbox.find_reply(first) == earlier
    assert len(fake.mailbox.find_reply(second).results) == 2


def test_the_queue_holds_no_more_jobs_than_allowed(fake):
    dispatcher = started(fake, work := units(6), jobs=3)
    assert fake.queue() == ["1_0", "1_1", "1_2"]
    for unit in fake.units("1_1"):
        fake.mailbox.write_reply(unit, Reply(["result"]))
    fake.end("1_1")
    dispatcher.step()
    assert fake.queue() == ["1_0", "1_2", "2"]
    assert [bool(dispatcher.take(unit)) for unit in work] == [False, True, *[False] * 4]


def test_a_lost_job_costs_only_what_it_had_not_finished(fake):
    dispatcher = started(fake, work := units(4, seconds=1))
    for unit in work[:2]:
        fake.mailbox.write_reply(unit, Reply(["result"]))
    fake.end("1")
    dispatcher.step()
    assert fake.units(*fake.queue()) == work[2:]
    assert dispatcher.news == ["Job 1 ended during “unit 2”. The rest is submitted again."]


def test_a_unit_that_ends_every_job_stops_the_study_with_its_log(fake):
    dispatcher = started(fake, units(1))
    dispatcher.cluster.log_of(str(MOST_LOSSES)).write_text("Detected 1 oom-kill event")
    for job in range(1, MOST_LOSSES):
        fake.end(str(job))
        dispatcher.step()
    fake.end(str(MOST_LOSSES))
    with pytest.raises(SpinpercError, match=r"during “unit 0”.*time or mem.*oom-kill"):
        dispatcher.step()


def test_a_rerun_adopts_queued_jobs_and_replaces_only_those_that_are_gone(fake):
    started(fake, work := units(3))
    fake.mailbox.write_reply(work[0], Reply(["result"]))
    fake.end("1_0")
    fake.end("1_1")
    rerun = started(fake, work)
    assert fake.queue() == ["1_2", "2"] and fake.units("2") == [work[1]]
    fake.mailbox.write_reply(work[2], Reply(["adopted"]))
    rerun.step()
    assert list(map(rerun.take, work)) == [Reply(["result"]), None, Reply(["adopted"])]


def test_a_refusal_is_an_error_at_first_and_an_outage_later(fake):
    refusal, dispatcher = fake.folder / "refusal", fake.dispatcher(jobs=1)
    refusal.write_text("sbatch: error: invalid account")
    dispatcher.add(units(2))
    with pytest.raises(InputError, match="invalid account"):
        dispatcher.step()
    refusal.unlink()
    dispatcher.step()

    refusal.write_text("Socket timed out")
    for _ in range(2 * MOST_LOSSES):
        dispatcher.step()
    assert "Socket timed out" in dispatcher.news[0]
    refusal.unlink()
    dispatcher.step()
    assert fake.queue() == ["1"]


def test_after_damage_no_reply_is_trusted(fake, store, settings):
    order = Order(8, 0.3, 64)
    fake.mailbox.write_reply(unit_of(STUDY, order), Reply([], "NotFoundError", "it is gone"))
    fake.mailbox.write_reply(other := units(1)[0], Reply(["a data set that may be gone too"]))
    campaign = SlurmCampaign(fake.dispatcher, STUDY, store, settings, Threads(), lambda _: None)
    with pytest.raises(NotFoundError, match="it is gone"):
        campaign.measure([order])
    assert campaign.dispatcher.take(other) is None
    campaign.dispatcher.step()
    assert fake.units(*fake.queue()) == [other]


@pytest.mark.parametrize(
    ("ending", "left"),
    [(KeyboardInterrupt(), []), (StoreError("full"), []), (SystemExit(129), ["1"])],
    ids=["ctrl-c", "failure", "lost login"],
)
def test_only_a_lost_login_leaves_jobs_behind(fake, settings, monkeypatch, ending, left):
    def run_once(*_):
        started(fake, units(1))
        raise ending

    monkeypatch.setattr(running, "run_once", run_once)
    with pytest.raises(type(ending)):
        running.run_on_slurm(STUDY, "a study", settings, print, Options.of())
    assert fake.queue() == left
