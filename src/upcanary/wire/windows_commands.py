"""Finds and spells a command on Windows as the TypeScript SDK does, so that a server gets what its client would give.

`npx` there is `npx.cmd`, and `cmd.exe` reads a batch file's arguments as a script: once to start it, and again where it
passes them on. Only double quotes hold through both readings.
"""

import errno
import os
import re
from collections.abc import Mapping, Sequence

_USUAL_EXTENSIONS = ".COM;.EXE;.BAT;.CMD"
# Quotes do not stop %NAME% from being expanded. An empty slice of a variable after each % does.
_PERCENT = "%%cd:~,%"


def spelled_as_inherited(env: Mapping[str, str]) -> dict[str, str]:
    """Names ignore case there, so an entry's `Path` has to replace the inherited `PATH`, not stand beside it."""
    return {name.upper() if name.upper() in os.environ else name: value for name, value in env.items()}


def runnable(command: Sequence[str], env: Mapping[str, str], cwd: str | None = None) -> list[str] | str:
    """What to give to `subprocess`. `env` goes on top of this process's own. Raises ValueError if nothing is safe."""
    variables = {name.upper(): value for name, value in {**os.environ, **env}.items()}
    program = _find(command[0].replace('"', ""), variables, cwd or ".")
    if not program.rstrip(". ").lower().endswith((".cmd", ".bat")):  # Windows drops those from the end of a name
        return [program, *command[1:]]
    shell = os.environ.get("COMSPEC") or os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), r"System32\cmd.exe")
    # No AutoRun script, slices of variables on, and !NAME! off, whatever the registry says.
    return f'"{shell}" /d /e:on /v:off /s /c "{batch_line([program, *command[1:]])}"'


def batch_line(command: Sequence[str]) -> str:
    """A line for `cmd.exe` from which the program behind a batch file gets exactly these words."""
    if any(re.search(r"[\r\n]", word) for word in command):
        raise ValueError("Windows cannot pass a line break to a .cmd or .bat file")
    return " ".join(map(_quoted, command))


def _quoted(word: str) -> str:
    """Backslashes count only before a quote. A quote is doubled, since `cmd.exe` would end the quoting at `\\"`."""
    doubled = re.sub(r'(?<!\\)(\\++)(?="|\Z)', r"\1\1", word)
    return '"' + doubled.replace('"', '""').replace("%", _PERCENT) + '"'


def _find(name: str, variables: Mapping[str, str], cwd: str) -> str:
    """`shutil.which` knows neither the server's working directory nor its PATHEXT."""
    extensions = [each.lower() for each in (variables.get("PATHEXT") or _USUAL_EXTENSIONS).split(";") if each]
    # Beside `npx.cmd` lies a shell script called `npx`, which Windows cannot run.
    files = ([name] if os.path.splitext(name)[1] else []) + [name + extension for extension in extensions]
    folders = [each.strip('"') for each in variables.get("PATH", "").split(";") if each]
    if os.path.dirname(name):
        folders = [""]
    elif "NODEFAULTCURRENTDIRECTORYINEXEPATH" not in variables:
        folders.insert(0, "")
    paths = (os.path.abspath(os.path.join(cwd, folder, file)) for folder in folders for file in files)
    if found := next(filter(os.path.isfile, paths), None):
        return found
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
