import os

import pytest

from upcanary.install.pre_commit import leave_hook_environment


def activated(*prefixes):
    for prefix in prefixes:
        (prefix / "bin").mkdir(parents=True, exist_ok=True)
        (prefix / "pyvenv.cfg").touch()
    path = os.pathsep.join([*(str(prefix / "bin") for prefix in prefixes), "tools"])
    return {"PATH": path} | ({"VIRTUAL_ENV": str(prefixes[0])} if prefixes else {})


@pytest.mark.parametrize("names", [[], [".venv"]])
def test_servers_get_the_python_of_the_users_shell(tmp_path, names):
    hook, own = tmp_path / "py_env-python3", [tmp_path / name for name in names]
    environment = activated(hook, *own) | {"PRE_COMMIT": "1"}
    leave_hook_environment(environment, str(hook))
    assert environment == activated(*own) | {"PRE_COMMIT": "1"}


@pytest.mark.parametrize(("name", "flag"), [(".venv", "1"), ("py_env-python3", "")])
def test_the_users_own_environment_stays(tmp_path, name, flag):
    environment = activated(tmp_path / name) | {"PRE_COMMIT": flag}
    leave_hook_environment(environment, str(tmp_path / name))
    assert environment == activated(tmp_path / name) | {"PRE_COMMIT": flag}
