"""The options, the packing, and what `--dry-run` says of them."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import spinperc
from spinperc.api.forecast import order_seconds
from spinperc.cli import app
from spinperc.slurm.options import Options
from spinperc.slurm.packing import job_count, pack
from spinperc_core.errors import InputError
from spinperc_flows.orders import scan_orders
from spinperc_flows.study_file import load_study


@pytest.mark.parametrize(
    ("time", "seconds"),
    [
        (90, 5400),
        ("1:30", 90),
        ("1:30:05", 5405),
        ("2-1", 176400),
        ("2-1:30", 178200),
        ("2-1:30:05", 178205),
    ],
)
def test_every_form_of_a_time_limit_is_read_as_sbatch_reads_it(time, seconds):
    assert Options.of({"time": time}).limit_seconds == seconds


def test_words_and_a_dict_give_the_same_options():
    words = Options.of(["cpus-per-task=4", "exclusive=true", "gres=gpu:1", "jobs=7", "hold=false"])
    assert words == Options.of({"cpus_per_task": 4, "exclusive": True, "gres": "gpu:1", "jobs": 7})
    assert (words.jobs, words.cores, words.sbatch["exclusive"]) == (7, 4, True)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("long", "KEY=VALUE"),
        ("comment=a\ntouch made", "on one line"),
        ("comment\ntouch made=a", "not a long option"),
        ("partition=", "needs a value"),
        ("job=10", "--job-name"),
        ("wrap=true", "spinperc's own"),
        ("jobs=0", "from 1"),
        ("time=2h", "time must be like"),
        ("time=0", "time must be like"),
    ],
)
def test_a_bad_option_is_refused_before_any_work(word, message, home):
    with pytest.raises(InputError, match=message):
        spinperc.run(slurm=[word])
    assert not home.exists()


def test_a_machine_without_slurm_is_told_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="sbatch is not on the PATH"):
        spinperc.run(out=tmp_path / "out", slurm=True)


@pytest.mark.parametrize("count", [1, 30, 3_000, 50_000])
@pytest.mark.parametrize("given", [{}, {"jobs": 1}, {"jobs": 8, "cpus-per-task": 4, "time": 30}])
def test_every_unit_is_in_one_job_of_a_sensible_length(count, given):
    options, seconds = Options.of(given), np.random.default_rng(0).uniform(0.1, 20, count).tolist()
    packs = pack(seconds, options)
    assert sorted(number for hand in packs for number in hand) == list(range(count))
    assert len(packs) == job_count(sum(seconds), count, options)
    lengths = [sum(seconds[number] for number in hand) / options.cores for hand in packs]
    assert max(lengths) <= options.limit_seconds / 4 + max(seconds)
    assert np.median(lengths) >= 50 or len(packs) <= 64
    assert np.median(lengths) >= 4 or len(packs) == 1


def test_a_small_round_is_spread_over_idle_cores_and_a_tiny_one_is_not():
    options = Options.of({"jobs": 1000})
    assert pack([17.0] * 7, options) == [[number] for number in range(7)]
    assert len(pack([0.1] * 90, options)) == 1
    assert len(pack([1.0] * 3000, options)) == 64


def test_a_dry_run_gives_the_jobs_and_core_hours_of_the_packing():
    changes = ["measure_only=true", "sizes=[32, 48, 64]", "samples=100000"]
    study = load_study("quick", changes)
    seconds = [order_seconds(study, order) for order in scan_orders(study)]
    words = ["run", "--slurm", "jobs=20", "--dry-run", "--json", *(f"--set={c}" for c in changes)]
    printed = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert printed["core_hours"] == pytest.approx(sum(seconds) / 3600, rel=0.05)  # two digits
    reweighting = len(study.sizes)
    assert printed["jobs"] == len(pack(seconds, Options.of({"jobs": 20}))) + reweighting


def test_options_without_slurm_are_not_ignored():
    with pytest.raises(InputError, match="needs --slurm"):
        CliRunner().invoke(app, ["run", "quick", "partition=long"], catch_exceptions=False)


def test_a_dry_run_says_that_the_shared_disk_is_too_small():
    words = ["run", "paper", "--slurm", "--dry-run", "--set=samples=100000000"]
    printed = CliRunner().invoke(app, words, catch_exceptions=False).stdout
    assert "It would be refused here: the study needs" in printed
