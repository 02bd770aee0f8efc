from wire.http.conftest import private_environment  # noqa: F401
