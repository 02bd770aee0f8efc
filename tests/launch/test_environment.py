import pytest

from upcanary.launch.environment import minimal_environment
from upcanary.support.errors import UsageError


def test_only_what_a_launcher_needs_is_kept():
    kept = {"PATH": "/bin", "LC_ALL": "C", "npm_config_registry": "https://npm.test/", "UV_CACHE_DIR": "/c"}
    secrets = [
        "AWS_PROFILE",
        "DATABASE_URL",
        "SSH_AUTH_SOCK",
        "UV_PUBLISH_TOKEN",
        "npm_config__authToken",
        "UV_INDEX_X_PASSWORD",
    ]
    assert minimal_environment(kept | dict.fromkeys(secrets, "made-up")) == kept


def test_an_index_keeps_its_address_and_loses_its_password():
    shell = {"UV_INDEX": "https://ann:p@ss@index.test/simple http://token@other.test"}
    assert minimal_environment(shell) == {"UV_INDEX": "https://index.test/simple http://other.test"}
    assert minimal_environment(shell, ["UV_INDEX"]) == shell


def test_a_value_given_in_place_of_a_name_is_refused_and_not_repeated():
    with pytest.raises(UsageError, match="and KEY is none"):
        minimal_environment({}, ["KEY=made-up"])
