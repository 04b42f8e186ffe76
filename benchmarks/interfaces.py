"""What the command line, and gRPC with MinIO, add to the kernels. Both sides have two cores."""

import io
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import spinperc
from benchmarks.harness import ROOT, T_C, TEMPERATURES, Row, contestant, timed
from spinperc.local.minio import fetch_minio, start_minio
from spinperc.local.processes import Supervisor
from spinperc.local.stack import start_service
from spinperc_core.settings import Settings
from spinperc_core.store import open_store
from spinperc_core.store.datasets import open_dataset
from spinperc_core.v1 import clusters_pb2, pca_pb2, sampler_pb2
from spinperc_flows.calls import Services

CORES = 2
COMMAND = Path(sys.executable).with_name("spinperc")
POINTS = [(28, t, 8192) for t in TEMPERATURES] + [(12, 4.30, 8192), (64, 4.30, 2048)]


def rows(scratch: Path) -> Iterator[Row]:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    yield from _through_grpc(scratch)
    yield from _through_the_command(scratch)


def _case(size: int, temperature: float, count: int) -> str:
    return f"L={size}, {'T_c' if temperature == T_C else f'T={temperature:.2f}'}, {count} lattices"


def _through_grpc(scratch: Path) -> Iterator[Row]:
    with Supervisor(scratch / "logs") as supervisor:
        program, secret = fetch_minio(ROOT / ".cache/minio"), secrets.token_hex(16)
        found = start_minio(supervisor, program, scratch / "minio", secret)
        for name in ("sampler", "clusters", "pca"):
            found |= start_service(supervisor, name, os.environ | found, supervisor.reserve_port())
        settings = Settings(**{k.removeprefix("SPINPERC_").lower(): v for k, v in found.items()})
        store, services = open_store(settings), Services(settings)

        def sample(size: int, temperature: float, count: int, seed: int) -> str:
            model = {"temperature": temperature}
            request = sampler_pb2.SampleRequest(ising=model, size=size, count=count, seed=seed)
            return services.call("sampler", "Sample", request).dataset

        def label(dataset: str) -> clusters_pb2.LabelResult:
            request = clusters_pb2.LabelRequest(dataset=dataset, mask="largest")
            return services.call("clusters", "Label", request)

        def decompose(masks: list[str]) -> pca_pb2.DecomposeResult:
            return services.call("pca", "Decompose", pca_pb2.DecomposeRequest(fit=masks))

        decompose([label(sample(20, T_C, 64, 0)).masks])  # compiles
        spinperc.sample(20, T_C, 64)
        for point in POINTS:
            # A repeated call would come from the store, so each timing has its own seed.
            calls = [timed(partial(sample, *point, seed)) for seed in (1, 2, 3)]
            alone = [timed(partial(spinperc.sample, *point, seed)) for seed in (1, 2, 3)]
            dataset, drawn = calls[-1][1], alone[-1][1]
            last = np.load(io.BytesIO(store.get(open_dataset(store, dataset).shards[-1].key)))
            same = np.array_equal(last["words"][-1], drawn.lattices.words[-1])
            seconds = (sum(each[0] for each in side) / 3 for side in (calls, alone))
            work = "Sampling by gRPC into MinIO"
            yield Row(work, _case(*point), "s", *seconds, "our kernel in process", 1 / 1.5, same)
            if point[1] == 4.30:
                ours, result = timed(partial(label, dataset))
                np.save(path := scratch / "spins.npy", drawn.spins)
                peer, largest = _cc3d(path)
                same = sum(result.observables.sums["s_max"].values) == sum(largest)
                work = "Census and mask by gRPC, from MinIO"
                yield Row(work, _case(*point), "s", ours, peer, "cc3d script", 3, same)
        services.close()


def _cc3d(path: Path) -> tuple[float, list[int]]:
    run = partial(contestant, "benchmarks.peers.scripts:largest_sizes", peers=True, cores=CORES)
    return timed(lambda: run(path=str(path), processes=CORES))


def command(*arguments: object) -> str:
    words = [COMMAND, *map(str, arguments)]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def _through_the_command(scratch: Path) -> Iterator[Row]:
    seconds, _ = timed(lambda: command("--help"), repeats=5)
    yield Row("spinperc --help", "", "s", seconds, 0.4, "the budget", 1, None)
    for size, temperature, count in ((28, 4.30, 2000), (33, 5.52, 20_000)):
        case, path = _case(size, temperature, count), scratch / f"{size}.npy"
        options = f"--size={size}", f"--temperature={temperature}", f"--count={count}"
        ours, _ = timed(partial(command, "sample", *options, "--out", path))
        arguments = {"size": size, "temperature": temperature, "count": count, "processes": CORES}
        run = partial(contestant, "benchmarks.peers.scripts:save_samples", peers=True, cores=CORES)
        peer, theirs = timed(partial(run, path=str(scratch / "theirs.npy"), **arguments))
        moments = np.abs(np.load(path).mean(axis=(1, 2, 3)))
        same = bool(abs(moments.mean() - theirs) < 4 * moments.std() * (3 / count) ** 0.5)
        yield Row("spinperc sample", case, "s", ours, peer, "mcising script", 2, same)

        ours, printed = timed(partial(command, "clusters", path, "--json"))
        peer, largest = _cc3d(path)
        same = json.loads(printed)["largest_size"] == largest
        yield Row("spinperc clusters", case, "s", ours, peer, "cc3d script", 2, same)
