import json
import random
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from upcanary.store.portable import Spellings, unspelled


def system(kind, project, home):
    return Spellings({"project": [kind(project)], "home": [kind(home)]})


WINDOWS = system(PureWindowsPath, r"c:\Users\Zoë\my app", r"C:\Users\Zoë")
SHARE = system(PureWindowsPath, r"\\nas\team\app", r"D:\me")
LINUX = system(PurePosixPath, "/srv/app", "/home/bo")


def moved(text, source, destination):
    return json.loads(destination.expanded(source.contracted(json.dumps(text, ensure_ascii=False))))


BOTH_WAYS = [
    (r"C:\Users\Zoë\my app", "/srv/app"),
    (r"C:\Users\Zoë\my app\new docs\a.txt", "/srv/app/new docs/a.txt"),
    (r"C:\Users\Zoë\notes\**\*.md", "/home/bo/notes/**/*.md"),
    ("C:\\Users\\Zoë\\notes\\", "/home/bo/notes/"),
    (r"Reads C:\Users\Zoë\a\b and/or \d", r"Reads /home/bo/a/b and/or \d"),
    (r"C:\Users\Zoë\a C:\Users\Zoë\b", "/home/bo/a /home/bo/b"),
    (r"C:\Users\Zoë\run --out a/b", "/home/bo/run --out a/b"),
    ("C:\\Users\\Zoë\\a\nb/c", "/home/bo/a\nb/c"),
    ("file:///C:/Users/Zo%C3%AB/my%20app/a/b", "file:///srv/app/a/b"),
    ("${project}/a ${/} ${home~0}", "${project}/a ${/} ${home~0}"),
]
OTHER_SPELLINGS = [
    (r"c:\Users\Zoë\my app\Docs\a", "/srv/app/Docs/a"),
    (r"c:\users\ZOË\MY APP\a", "/srv/app/a"),
    ("C:/Users/Zoë/my app/a/b", "/srv/app/a/b"),
    (r"C:\Users\Zoë\my app/a\b/c", "/srv/app/a/b/c"),
    ("file:///c%3A/Users/Zo%C3%AB/my%20app/a", "file:///srv/app/a"),
    ("file:///C:/Users/Zoë/my app/a", "file:///srv/app/a"),
    (r"file://C:\Users\Zoë\a\b", "file:///home/bo/a/b"),
    (r"file:///C:\Users\Zoë\a\b", "file:///home/bo/a/b"),
    (r'{"path": "C:\\Users\\Zoë\\a\\b"}', '{"path": "/home/bo/a/b"}'),
    (r"C:\Users\Zoë2\a", r"C:\Users\Zoë2\a"),
]


@pytest.mark.parametrize(("windows", "linux"), BOTH_WAYS + OTHER_SPELLINGS)
def test_a_path_from_windows_reads_on_linux_and_reads_back_as_it_was(windows, linux):
    assert moved(windows, WINDOWS, LINUX) == linux
    assert moved(windows, WINDOWS, WINDOWS) == windows


@pytest.mark.parametrize(("windows", "linux"), BOTH_WAYS)
def test_a_path_from_linux_reads_on_windows(windows, linux):
    assert moved(linux, LINUX, WINDOWS) == windows
    ours, theirs = (json.dumps(text, ensure_ascii=False) for text in (linux, windows))
    assert unspelled(LINUX.contracted(ours)) == unspelled(WINDOWS.contracted(theirs))


@pytest.mark.parametrize(
    ("share", "linux"), [(r"\\nas\team\app\a", "/srv/app/a"), ("file://nas/team/app/a", "file:///srv/app/a")]
)
def test_a_project_may_be_on_a_share(share, linux):
    assert moved(linux, LINUX, SHARE) == share
    assert moved(share, SHARE, SHARE) == share


@pytest.mark.parametrize(
    ("stored", "windows", "linux"),
    [
        (r"${home}\new docs\a", r"C:\Users\Zoë\new docs\a", "/home/bo/new docs/a"),
        ("file:///${home-uri}/a", "file:///C%3A/Users/Zo%C3%AB/a", "file:///home/bo/a"),
    ],
)
def test_what_the_first_version_wrote_on_windows_reads_everywhere(stored, windows, linux):
    assert [json.loads(each.expanded(json.dumps(stored))) for each in (WINDOWS, LINUX)] == [windows, linux]


@pytest.mark.parametrize("spellings", [WINDOWS, LINUX])
def test_any_text_reads_back_as_it_was_on_the_same_machine(spellings):
    pieces = [r"C:\Users\Zoë", r"c:\users\zoë\my app", "C:/Users/Zoë", "/srv/app", "/home/bo", "file://", "${home}"]
    pieces += ["${/}", "$", "{", *'\\\\//" \n-an:']
    chance = random.Random(0)
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randrange(8)))
        assert moved(text, spellings, spellings) == text
