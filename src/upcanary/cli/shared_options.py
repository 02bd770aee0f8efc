"""The options that both Typer and the recorder's shortcut read. This module imports nothing."""


class Flag:
    def __init__(self, name: str, metavar: str, help: str) -> None:
        self.name, self.metavar, self.help = name, metavar, help


NAME = Flag("--name", "NAME", "The server's name in the store and in client configs.")
STORE = Flag("--store", "DIR", "Default: UPCANARY_STORE, the nearest .upcanary, or your data directory.")
ENV_FILE = Flag("--env-file", "FILE", "Variables for the server, on top of the shell's.")


def environment(env_file: str | None) -> dict[str, str]:
    if not env_file:
        return {}
    from pathlib import Path

    from upcanary.support.env_file import read_env_file

    return read_env_file(Path(env_file))
