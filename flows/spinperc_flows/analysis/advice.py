"""What the user of a study can do about a failed check, in the study's own fields."""

from spinperc_flows.study import Study
from spinperc_scaling.checks import Advice


def advice_for(study: Study) -> Advice:
    x = study.system.symbol
    if study.imported:
        return Advice(
            x,
            wider_range=f"import lattices over a wider range of {x}",
            one_transition=f"import only the values of {x} about one of them",
            finer_grid=f"import more values of {x} where the curves change fastest",
            larger_sizes="import larger lattices",
            better_data="import larger lattices, or longer series",
            scale_y=None,
            more_samples=lambda factor: f"about {factor:.0f} times the lattices would do",
        )

    def more_samples(factor: float) -> str:
        if study.target_error:
            return "set target_nu_error, or raise budget"
        return f"samples = {float(f'{factor * study.samples:.1g}'):.0f} would do"

    return Advice(
        x,
        wider_range="lower scan.start or raise scan.stop",
        one_transition="set scan.start and scan.stop about one of them",
        finer_grid="lower scan.step, or add a finer grid to refine",
        larger_sizes="add larger values to sizes",
        better_data="add larger values to sizes",
        scale_y=None,
        more_samples=more_samples,
    )
