"""The learners' tasks. Each takes one size, as soon as all its lattices are labelled."""

from collections.abc import Callable
from typing import Any

from prefect.futures import PrefectFuture

from spinperc_core.v1 import dann_pb2, pca_pb2
from spinperc_flows.measurements import DannEvaluation, DannFit, PcaFit
from spinperc_flows.study import Study
from spinperc_flows.tasks import Job, curve_of, service_task


@service_task
def pca(job: Job, size: int, inputs: dict[float, str]) -> tuple[str, PcaFit]:
    study = job.study
    # PCA's zero is the mean over what is fitted, so refined points would shift it.
    uniform = study.scan.values() if study.scan else list(inputs)
    fitted = [control for control in uniform if study.in_pca_window(control)]
    others = [control for control in inputs if control not in fitted]
    request = pca_pb2.DecomposeRequest(
        fit=[inputs[control] for control in fitted],
        transform=[inputs[control] for control in others],
        components=study.pca.components,
        solver=study.pca.solver,
    )
    result = job.call("pca", "Decompose", request)
    projections = curve_of(fitted + others, result.projections)
    return result.model, PcaFit(size, list(result.explained_variance_ratio), fitted, projections)


@service_task
def train(job: Job, size: int, inputs: dict[float, str]) -> tuple[str, DannFit]:
    result = job.call("dann", "Train", train_request(job.study, inputs))
    if not result.model:
        return "", DannFit(size, None, [], result.reason)
    ensemble, *alternatives = (
        DannEvaluation(each.ranges.low, each.ranges.high, curve_of(list(inputs), each.outputs))
        for each in (result.ensemble, *result.alternatives)
    )
    return result.model, DannFit(size, ensemble, alternatives)


@service_task
def publish(job: Job, models: list[str]) -> int:
    request = dann_pb2.PublishRequest(name=job.study.name, models=models)
    return job.call("dann", "Publish", request).version


def train_request(study: Study, inputs: dict[float, str]) -> dann_pb2.TrainRequest:
    request = dann_pb2.TrainRequest(
        seed=study.seed,
        input=study.system.learners_input,
        bond_probability=study.bond_probability,
        ordered_at_high=study.system.ordered_at_high,
        masks_only=study.clusters == "fk",
        **study.dann.model_dump(exclude={"enabled"}),
    )
    for control, dataset in inputs.items():
        request.points.add(dataset=dataset, control=control)
    return request


# By the name of the study's section, and of the field of Measurements. Each task returns the
# reference of what it stored, and its fit.
LEARNERS: dict[str, Callable[..., PrefectFuture[Any]]] = {"pca": pca.submit, "dann": train.submit}
