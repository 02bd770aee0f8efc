"""The command line: parse options, call one function, print.

Typer would quadruple the recorder's start-up, so a plain stdio `record` is recognised here and goes around it.
"""

import gc
import os
import sys

from upcanary.cli import shared_options as shared


def _plain_record(arguments: list[str]) -> tuple[dict[shared.Flag, str], list[str]] | None:
    """The options and the server's command, or None for anything that needs the real parser."""
    if arguments[:1] != ["record"] or "--" not in arguments[:-1]:
        return None
    end = arguments.index("--")
    flags = {flag.name: flag for flag in (shared.NAME, shared.STORE, shared.ENV_FILE)}
    options, words = {}, iter(arguments[1:end])
    for word in words:
        name, equals, value = word.partition("=")
        if name not in flags or not (value := value if equals else next(words, "")):
            return None
        options[flags[name]] = value
    return (options, arguments[end + 1 :]) if shared.NAME in options else None


def _record(options: dict[shared.Flag, str], command: list[str]) -> int:
    from upcanary.commands.record import record_command

    env = shared.environment(options.get(shared.ENV_FILE))
    return record_command(options[shared.NAME], options.get(shared.STORE), command, env)


def _run(arguments: list[str]) -> int:
    if plain := _plain_record(arguments):
        return _record(*plain)
    gc.disable()  # while the imports run
    from upcanary.cli.app import run
    from upcanary.install.pre_commit import leave_hook_environment

    leave_hook_environment(os.environ)
    return run(arguments)


def _complain(message: str) -> None:
    from upcanary.support.display import visible

    print(visible(f"upcanary: {message}"), file=sys.stderr)


def main() -> None:
    if os.environ.get("PYTHONPATH") or os.environ.get("PYTHONHOME"):
        from upcanary.cli.interpreter import ignore_servers_settings

        ignore_servers_settings()
    from upcanary.support.errors import Problem

    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except Problem as problem:
        _complain(str(problem))
        status = problem.exit_code
    except BrokenPipeError:
        status = 141
    except OSError as error:
        _complain(str(error))
        status = 3
    except KeyboardInterrupt:
        status = 130
    except Exception:  # Python's own status for this is 1, which would read as a verdict
        import traceback

        _complain(f"this is a bug in upcanary.\n{traceback.format_exc()}")
        status = 3
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105
            stream.flush()
        except OSError:
            pass
    os._exit(status)  # threads may still be blocked on pipes, and there is nothing left to tear down
