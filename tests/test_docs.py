"""Every fenced snippet runs as written, in its page's order. One with a title is a file."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if FENCE.search(page.read_text())], ids=lambda page: page.name
)
def test_snippets_run(page, here):
    (here / "examples").symlink_to(ROOT / "examples")
    scripts = {"sh": "", "python": ""}
    for language, title, code in FENCE.findall(page.read_text()):
        if title:
            (here / title).write_text(code)
        else:
            scripts[language] += code
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in (["bash", "-ec", scripts["sh"]], [sys.executable, "-c", scripts["python"]]):
        done = subprocess.run(command, env=os.environ | path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_mpc_example_runs_and_its_network_is_as_good(here):
    command = [sys.executable, ROOT / "examples/distil_mpc.py", "out", "1500", "5"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    mpc, network = map(float, re.findall(r"cost ([\d.]+)", printed))
    assert network < 1.25 * mpc
