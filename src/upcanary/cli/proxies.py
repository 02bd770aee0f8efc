"""The commands that stand between a client and a server."""

from typing import Annotated

from upcanary.cli import parameters as p
from upcanary.cli.parameters import option
from upcanary.cli.shared_options import environment
from upcanary.model.servers import Target
from upcanary.support.errors import UsageError

Listen = Annotated[
    int | None, option("--listen", "Serve HTTP on this loopback port, not stdio.", "PORT", min=0, max=65535)
]


def _required(target: Target | None) -> Target:
    if target is None:
        raise UsageError("Give the server, as -- COMMAND ARGS... or as --url URL.")
    return target


def record(
    name: p.Name,
    command: p.Command = None,
    url: p.Url = None,
    headers: p.Headers = None,
    header_variables: p.HeaderVariables = None,
    transport: p.Transport = "auto",
    listen: Listen = None,
    env_file: p.EnvFile = None,
    store: p.Store = None,
) -> int:
    """Run a server behind a transparent proxy that records its calls."""
    from upcanary.proxy.serving import run_proxy

    target = _required(p.target_of(command, url, headers, header_variables, transport, environment(env_file)))
    return run_proxy(name, store, target, records=True, guards=False, port=listen)


def guard(
    name: p.Name,
    command: p.Command = None,
    url: p.Url = None,
    headers: p.Headers = None,
    header_variables: p.HeaderVariables = None,
    transport: p.Transport = "auto",
    listen: Listen = None,
    records: Annotated[bool, option("--record", "Record calls too.")] = False,
    env_file: p.EnvFile = None,
    store: p.Store = None,
) -> int:
    """Run a server behind a proxy that withholds whatever differs from the lock."""
    from upcanary.lock.guarded_entry import check_guarded_entry
    from upcanary.proxy.serving import run_proxy
    from upcanary.support.places import find_store

    target = _required(p.target_of(command, url, headers, header_variables, transport, environment(env_file)))
    check_guarded_entry(name, find_store(store), target)
    return run_proxy(name, store, target, records=records, guards=True, port=listen)
