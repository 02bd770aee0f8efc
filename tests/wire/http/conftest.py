import os

import pytest


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("UPCANARY_"):
            monkeypatch.delenv(name)
    for name in ("HOME", "XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
