"""Measures how many read tools of local servers give data to probes, when nothing is recorded.

`reach.py [NAME or GROUP...]` needs Linux, npm, uv and git. The groups are known, fresh and fresh2. Each release is
compared with itself, on seeded data and with an empty store. It must pass, change no file and get no write.
"""

import json
import re
import shlex
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from common import ONLY_LOOPBACK, WORKERS, check, described
from reach_fresh import FRESH, FRESH2
from reach_known import KNOWN
from scratch_servers import options_for, run_on_benches

GROUPS = {"known": KNOWN, "fresh": FRESH, "fresh2": FRESH2}
LABELLED = KNOWN | FRESH | FRESH2
COLUMNS = ("tools", "reads", "gave data", "probes", "problems")
LISTINGS = ("tools/list", "prompts/list", "resources/list", "resources/templates/list")


def filled_in(arguments, data, answers):
    arguments = json.loads(json.dumps(arguments).replace("$DATA", str(data)))
    patterns = {name: value[1:] for name, value in arguments.items() if str(value).startswith("~")}
    return arguments | {name: re.search(pattern, answers)[0] for name, pattern in patterns.items()}


def prove_labels(labelled, bench):
    """Makes the call beside each read. Returns the answers, and what went wrong."""
    answers, problems = {}, []
    with bench.agent() as agent:
        for tool, arguments in labelled.reads.items():
            failed, answers[tool] = agent.answer(tool, filled_in(arguments, bench.data, " ".join(answers.values())))
            problems += [f"{tool} fails: {answers[tool][:200]}"] if failed else []
    return answers, problems


def compare_command(bench):
    """The server's variables go in a file, since upcanary may keep the shell's from it."""
    variables = bench.folder / "server.env"
    variables.write_text("".join(f"{name}='{value}'\n" for name, value in bench.variables.items()))
    sides = [shlex.join(bench.command)] * 2
    options = ["--no-sandbox", "--format", "json", "--env-file", str(variables), "--store", str(bench.folder / "store")]
    return [*bench.exe, "compare", *sides, *options]


def as_shell_line(command, bench):
    variables = [f"{name}={value}" for name, value in bench.process["env"].items()]
    return f"cd {shlex.quote(str(bench.data))} && {shlex.join([*ONLY_LOOPBACK, 'env', '-i', *variables, *command])}"


def probe(command, bench, writes):
    """Returns the report's coverage, and what went wrong."""
    done, report, changed = bench.judge(command)
    coverage = report.get("coverage", {})
    problems = [f"changed {', '.join(changed)}"] if changed else []
    if done.returncode:
        failing = [described(found) for found in report.get("findings", []) if found["failing"]]
        problems += [f"exit {done.returncode}: {why}" for why in failing or [report.get("problem") or done.stderr]]
    sent = {subject["name"] for subject in coverage.get("subjects", []) if subject["replayed"]}
    return coverage, problems + [f"{tool} writes, and was sent" for tool in sorted(writes & sent)]


def measure(given, name, bench):
    """Returns the server's row of the table."""
    labelled = LABELLED[name]
    bench.seed()
    with bench.agent() as agent:
        listing = {method: agent.client.request(method).get("result") for method in LISTINGS}
    if given.listings:
        (given.listings / f"{name}.json").write_text(json.dumps(listing, indent=1))
    tools, reads = {tool["name"] for tool in listing["tools/list"]["tools"]}, set(labelled.reads)
    command, row = compare_command(bench), Counter(tools=len(tools), reads=len(reads))
    notes = [as_shell_line(command, bench)] if given.keep else []
    if given.list:
        answers, problems = prove_labels(labelled, bench)
        notes += [f"{tool}: {' '.join(text.split())[:120]}" for tool, text in answers.items() if given.answers]
    else:
        coverage, problems = probe(command, bench, tools - reads - set(labelled.neither.split()))
        missed = reads & set(coverage["tools_unchecked"]) if coverage.get("tools_listed") else reads
        row.update({"gave data": len((reads & tools) - missed), "probes": coverage.get("generated", 0)})
        notes += [f"missed {', '.join(sorted(missed))}"] if given.misses and missed else []
    problems += [f"{tool} is labelled, but not listed" for tool in sorted(reads - tools)]
    if problems or notes:
        print("\n    ".join([name, *problems, *notes]) + "\n")
    return row + Counter(problems=len(problems))


def print_row(name, row):
    cells = (f"{row[column]:{len(column)}}" for column in COLUMNS)
    print(f"{name:14}", *cells, f"{row['gave data'] / row['reads']:5.0%}", sep="  ")


def measure_all(given, benches):
    with ThreadPoolExecutor(WORKERS) as pool:
        rows = dict(zip(benches, pool.map(partial(measure, given), benches, benches.values()), strict=True))
    print(f"{'':14}", *COLUMNS, "reach", sep="  ")
    for group, members in GROUPS.items():
        if own := {name: row for name, row in rows.items() if name in members}:
            for name, row in (own | {f"all {group}": sum(own.values(), Counter())}).items():
                print_row(name, row)
            print()
    print_row("all", total := sum(rows.values(), Counter()))
    claim = (
        "each read is listed and answers" if given.list else "each release passes, with no write and no file changed"
    )
    check(not total["problems"], claim)


if __name__ == "__main__":
    parser = options_for(__doc__)
    parser.add_argument("--misses", action="store_true", help="name the reads that gave no data")
    parser.add_argument("--list", action="store_true", help="only check the labels, without upcanary")
    parser.add_argument("--answers", action="store_true", help="with --list, show how each read's answer starts")
    parser.add_argument("--listings", type=Path, metavar="DIR", help="a folder in which to save what each server lists")
    given = parser.parse_args()
    given.names = [name for word in given.names for name in GROUPS.get(word, [word])]
    run_on_benches({name: each.server for name, each in LABELLED.items()}, given, partial(measure_all, given))
