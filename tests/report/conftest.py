"""One report of a made-up study, with every estimator."""

from dataclasses import replace

import pytest

from spinperc.api.output_folder import OutputFolder
from spinperc_core.blocks import Blocks
from spinperc_flows.estimators import analyse
from spinperc_flows.report import render
from tests.analysis.synthetic import make_study, measure
from tests.report.reading import NAME


@pytest.fixture(scope="session")
def measurements():
    measured = measure(make_study(name=NAME))
    energies = {
        point.control + 0.01: Blocks(point.observables.counts, {"e": point.observables.sums["e"]})
        for point in measured.points
        if point.size == 12
    }
    return replace(measured, reweighted={12: energies}, steering="The budget is spent.")


@pytest.fixture(scope="session")
def analysis(measurements):
    return analyse(measurements)


@pytest.fixture(scope="session")
def files(analysis):
    return render(analysis)


@pytest.fixture(scope="session")
def folder(files, tmp_path_factory):
    written = OutputFolder(tmp_path_factory.mktemp("output"), NAME, "key")
    written.write(files)
    return written.path
