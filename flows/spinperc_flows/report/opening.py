"""The sentence that opens a report: the system, the range, the answer, and any failed check."""

from collections.abc import Iterable, Sequence
from typing import Any

from spinperc_flows.results import answer_in_words, line_in_words, quoted
from spinperc_flows.study import Study

_SUBJECTS = {"minority": " of the minority", "majority": " of the majority", "all": "", "up": ""}


def listed(words: Iterable[Any]) -> str:
    *most, last = map(str, words)
    return f"{', '.join(most)} and {last}" if most else last


def clusters_in_words(study: Study) -> str:
    system, kind = study.system, ""
    if system.kind.thermal and not system.diluted:
        kind = "Fortuin–Kasteleyn " if study.clusters == "fk" else "geometric "
    elif system.kind.thermal:
        kind = "bond-diluted "
    reach = f" with {study.neighbours} neighbours" if system.cluster_geometry.neighbours else ""
    return f"{kind}clusters{_SUBJECTS[system.subject]}{reach}"


def scan_opening(study: Study, results: dict[str, Any]) -> str:
    points = results["diagnostics"]
    ranges = f"{_span('L', [point['size'] for point in points])} and "
    ranges += _span(study.system.symbol, [point["control"] for point in points])
    threshold = f"percolation threshold of {clusters_in_words(study)}".removesuffix(" of clusters")
    if not results["answer"]:
        finding = f"no {threshold} was found ({results['reason']})"
    elif results["answer"]["order"] == "first":
        finding = f"there is {answer_in_words(results)}"
    else:
        finding = answer_in_words(results, f"the {threshold}")
    return _sentence(study, ranges, finding, results)


def line_opening(study: Study, results: dict[str, Any], sizes: Sequence[int]) -> str:
    line, symbols = results["line"], results["symbols"]
    ranges = f"{_span('L', sizes)} and {_span(symbols['across'], [row['value'] for row in line])}"
    clusters, found = clusters_in_words(study), [row for row in line if row["threshold"]]
    if not found:
        return _sentence(study, ranges, f"no threshold of {clusters} was found", results)
    ends = [
        f"{symbols['scan']} = {quoted(row['threshold'])} at {symbols['across']} = {row['value']:g}"
        for row in found[:1] + found[1:][-1:]
    ]
    reach = f"from {ends[0]} to {ends[1]}" if len(ends) > 1 else ends[0]
    finding = f"the {clusters} have {line_in_words(results)}: {reach}"
    return _sentence(study, ranges, finding, results)


def _span(symbol: str, values: Sequence[float]) -> str:
    low, high = min(values), max(values)
    return f"{symbol} from {low:g} to {high:g}" if low < high else f"{symbol} = {low:g}"


def _sentence(study: Study, ranges: str, finding: str, results: dict[str, Any]) -> str:
    checks = results["checks"]
    failed = [check["name"] for check in checks if not check["passed"]]
    verdict = "every check passes"
    if failed:
        fail = "fails" if len(failed) == 1 else "fail"
        verdict = f"{len(failed)} of {len(checks)} checks {fail}: {', '.join(failed)}"
    refitted = ", ".join(f"{name} = {value:g}" for name, value in results["choices"].items())
    if refitted:
        ranges += f", refitted with {refitted}"
    return f"For {study.system.description}, with {ranges}, {finding}; {verdict}."
