import os
from contextlib import ExitStack
from functools import cache

import pytest
from servers.sdk_server import running


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("UPCANARY_"):
            monkeypatch.delenv(name)
    for name in ("HOME", "XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(tmp_path))


@pytest.fixture(scope="module")
def shop_url():
    with ExitStack() as stack:
        yield cache(lambda mode: stack.enter_context(running(mode)))
