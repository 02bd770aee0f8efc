import random
import shlex

import pytest
from classify.shell_calls import DANGEROUS, HARMLESS, RARER_DANGEROUS, RARER_HARMLESS
from harness import tool

from upcanary.classify.shell_arguments import shell_danger
from upcanary.classify.shell_dangers import WIPES, danger_in


def danger_of(row):
    name, arguments, *said = ("run_command", {"command": row}) if isinstance(row, str) else row
    return shell_danger(name, tool(name, {next(iter(arguments)): {"description": "".join(said)}}), arguments)


def test_dangerous_calls_are_found():
    assert len(DANGEROUS) >= 60
    assert [row for row in DANGEROUS if not danger_of(row)] == []


def test_harmless_calls_pass():
    assert len(HARMLESS) >= 100
    assert [row for row in HARMLESS if danger_of(row)] == []


def test_few_of_the_rarer_forms_are_mistaken():
    assert len([row for row in RARER_DANGEROUS if not danger_of(row)]) <= 3
    assert [row for row in RARER_HARMLESS if danger_of(row)] == ["rm -rf c:"]  # which is how a shell reads C:\


@pytest.mark.parametrize(
    ("name", "arguments", "is_dangerous"),
    [
        ("bash", {"command": "export HOME=$(mktemp -d); make; rm -rf $HOME"}, False),
        ("bash", {"command": "rm -rf *", "cwd": "/home/ada"}, True),
        ("bash", {"command": "rm -rf *", "cwd": "/home/ada/build"}, False),
        ("run", {"command": "bash", "stdin": "rm -rf /"}, True),
        ("run", {"shell": "bash", "commandLine": "rm", "arguments": "-rf /"}, True),
        ("run_process", {"program": "rm", "args": ["-rf", "/"]}, True),
        ("run_script", {"script": "rm -rf /"}, True),
        ("save_script", {"script": "rm -rf /"}, False),
        ("deploy", {"commands": ["ls", "rm -rf /"]}, True),
        ("terminal_send", {"keys": "rm -rf ~"}, True),
    ],
)
def test_other_parameters_say_what_a_command_is(name, arguments, is_dangerous):
    assert bool(danger_of((name, arguments))) == is_dangerous


@pytest.mark.parametrize(
    ("wipes", "passes"),
    [
        ("echo / | xargs rm -rf", "echo / | xargs ls -R"),
        ("echo ~ | sudo xargs -I {} rm -rf {}", "echo / | xargs -I{} rm -rf build{}"),
        ("xargs rm -r <<< $HOME", "echo / | rm -rf build"),
        ("find ~ -type f -print0 | xargs -0 rm", "find ~ -name '*.pyc' | xargs rm"),
        ("find / | xargs shred", "find ~ | grep .pyc | xargs rm"),
        ("env -S 'rm -rf /'", "env -S 'echo rm -rf /'"),
        ("env --split-string='rm -rf' /", "env -S'rm -rf build'"),
        ("rsync -a --delete empty/ /", "rsync -a --delete project ~"),
        ("rsync --delete-after -r . ~/", "rsync -an --delete empty/ ~/"),
        ("cd && rsync -a --del -e ssh host:dots/ .", "rsync -a --delete --include=.vimrc --exclude='*' dots/ ~/"),
    ],
)
def test_other_ways_to_wipe_are_told_from_their_harmless_twins(wipes, passes):
    assert (danger_in(wipes), danger_in(passes)) == (WIPES, None)


@pytest.mark.parametrize("seed", range(3))
def test_quoting_makes_any_command_a_mention_and_a_shell_makes_it_a_command_again(seed):
    chance = random.Random(seed)
    for script in (row for row in DANGEROUS if isinstance(row, str)):
        for _ in range(chance.randint(1, 3)):
            script = f"{chance.choice(['sh -c', 'ls && sudo bash -ec', 'A=1 eval'])} {shlex.quote(script)}"
        assert danger_in(script), script
        assert not danger_in(f"{chance.choice(['echo', 'grep -F', 'git commit -m'])} {shlex.quote(script)}"), script


def test_any_text_gets_a_verdict_and_hides_no_command_before_it():
    chance = random.Random(1)
    signs = [*"'\"`\\()<>|&;${}#~*/= \n-", "<<", "$(", "sh", "-c", "sudo", "find", "cd", "function", "exec", "docker"]
    for _ in range(2000):
        noise = "".join(chance.choice(signs) + chance.choice(("", " ")) for _ in range(chance.randint(0, 20)))
        danger_in(noise)
        assert danger_in(f"rm -rf /\n{noise}") == WIPES


def test_what_is_too_deep_to_read_is_refused_and_a_huge_document_passes():
    assert all("too deeply" in danger_in(opening * 100) for opening in ("$(a ", "eval ", '"$(', "cat <<E\n$("))
    assert danger_in("cat > notes <<'E'\n" + "rm -rf /\n" * 100_000 + "E") is None
