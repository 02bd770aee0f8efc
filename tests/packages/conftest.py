import pytest
from local_registry import serving


@pytest.fixture
def registry(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch) as url:
        yield url
