"""Reads a `.env` file. Values are taken as written, with no `${...}` expansion."""

import io
from pathlib import Path

from upcanary.support import files
from upcanary.support.errors import UsageError


def read_env_file(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream  # with `logging`, it takes 5 ms

    variables = {}
    for binding in parse_stream(io.StringIO(files.read_text(path))):
        if binding.error:
            text, first_line = binding.original
            line = first_line + text[: len(text) - len(text.lstrip())].count("\n")
            raise UsageError(f"{path}, line {line}: expected NAME=value.")
        if binding.key and binding.value is not None:
            variables[binding.key] = binding.value
    return variables
