"""Where a study's report is, on the server of the Prefect UI."""

from spinperc_core.store.catalog import CATALOG, Entry

REPORTS = "/reports"
ARCHIVE = "report.zip"  # of all its files


def link_to(entry: Entry, path: str) -> str:
    """With no host, since only the browser knows by which name and port it came."""
    return f"{REPORTS}{entry.key.removeprefix(CATALOG).removesuffix('.json')}/{path}"


def entry_key(folder: str, study: str) -> str:
    """From the two parts of a link that follow REPORTS."""
    return f"{CATALOG}/{folder}/{study}.json"
