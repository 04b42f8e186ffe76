"""The `spinperc` command. Commands import their libraries when they run, so that help is quick."""

import atexit
import gc
import sys

import typer

from spinperc.cli import classify, clusters, doctor, fss, run, sample, serve, store, up
from spinperc_core.errors import InputError, SpinpercError, StoreError

app = typer.Typer(
    help="Find percolation transitions in spin models.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run")(run.run)
app.command("up")(up.up)
app.command("serve")(serve.serve)
app.command("sample")(sample.sample)
app.command("clusters")(clusters.clusters)
app.command("classify")(classify.classify)
app.command("fss")(fss.fss)
app.command("import")(store.import_)
app.command("export")(store.export)
app.command("list")(store.list_)
app.command("delete")(store.delete)
app.command("doctor")(doctor.doctor)


def main() -> None:
    atexit.register(gc.freeze)  # collecting Numba's objects at exit is a seventh of a short command
    try:
        app(prog_name="spinperc")
    except (SpinpercError, OSError) as error:
        print(f"spinperc: {error}", file=sys.stderr)
        if isinstance(error, StoreError | OSError):
            doctor.advise_on_home()
        sys.exit(2 if isinstance(error, InputError) else 1)
