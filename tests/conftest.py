import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def data():
    if "LOOPFIT_DATA" not in os.environ:
        pytest.skip("set LOOPFIT_DATA to the folder of real logs")
    return Path(os.environ["LOOPFIT_DATA"])


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
