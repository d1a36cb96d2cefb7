import re
import shutil
import subprocess

import numpy as np
import pytest
from bs4 import BeautifulSoup

import loopfit
from tests.helpers import first_order, first_order_log, linear_law

NASTY = '<script>document.body.remove()</script> $\\frac{ & "q"'
# Counts the pictures that the browser really decoded.
PROBE = """<script>onload = () => document.title =
    [...document.images].filter(image => image.naturalWidth > 300).length + " pictures"</script>"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    results = {
        "inspect": loopfit.inspect(first_order() | {NASTY: np.arange(300)}),
        "log": loopfit.evaluate(linear_law(1.0), first_order_log(reach=0.1), starts=[[1]]),
        "plant": loopfit.evaluate(lambda x: 0, plant="cartpole", episodes=5),
    }
    for name, result in results.items():
        loopfit.write_report(result, folder / f"{name}.html")
    return folder


def parsed(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def test_the_verdict_comes_first_with_its_reason(pages):
    page = parsed(pages / "log.html")
    assert page.body.find().h1.text.endswith("NOT TRUSTED")
    assert "no data" in page.header.li.text
    assert len(page.find_all("img")) == 5


def test_names_stay_text_and_nothing_is_fetched(pages):
    page = parsed(pages / "inspect.html")
    assert NASTY in [cell.text for cell in page.find_all("td")]
    assert not page.find_all(["script", "link", "a"])
    assert all(image["src"].startswith("data:") for image in page.find_all("img"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize(("name", "pictures"), [("inspect", 1), ("log", 5), ("plant", 2)])
def test_chromium_shows_every_picture(pages, tmp_path, name, pictures):
    text = (pages / f"{name}.html").read_text(encoding="utf-8")
    probed = text.replace("default-src 'none';", "default-src 'none'; script-src 'unsafe-inline';")
    (tmp_path / "a.html").write_text(probed + PROBE, encoding="utf-8")
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = ["chromium", *options, f"--user-data-dir={tmp_path}", (tmp_path / "a.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert re.search(r"<title>(\d+) pictures", shown)[1] == str(pictures)
    assert "<h1>" in shown
