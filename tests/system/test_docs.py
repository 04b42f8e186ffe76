"""The examples of each page run, in order, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from spinperc_flows.section import Section
from spinperc_flows.study import Study

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, machine):
    script = [
        code
        if language == "python"
        else f"__import__('subprocess').check_call(['sh', '-ec', {code!r}])"
        for language, code in examples(page)
    ]
    env = machine.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = [sys.executable, "-c", "\n".join(script)]
    done = subprocess.run(command, cwd=machine.folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def test_every_study_field_is_documented():
    keys = []
    for name, field in Study.model_fields.items():
        section = field.default if isinstance(field.default, Section) else None
        keys += [f"{name}.{key}" for key in type(section).model_fields] if section else [name]
    documented = re.findall(r"^\| `([a-z_.]+)` \|", (ROOT / "docs/studies.md").read_text(), re.M)
    assert sorted(documented) == sorted(keys)
