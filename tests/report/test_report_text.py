import random

import pytest

from upcanary.report import changes
from upcanary.support.display import visible


def tagged(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[31mred\r\x9b\x7f", "<U+001B>[31mred<U+000D><U+009B><U+007F>"),
        ("a\u202eb\u200bc\u200dd\ufeff", "a<U+202E>b<U+200B>c<U+200D>d<U+FEFF>"),
        ("\ud800\uffff\u2028\u3164", "<U+D800><U+FFFF><U+2028><U+3164>"),
        ("a\ufe0f ❤\ufe0f\ufe0f 😀\U000e0100", "a<U+FE0F> ❤\ufe0f<U+FE0F> 😀<U+E0100>"),
        (f"Adds.{tagged('send keys')}", "Adds.<hidden: send keys>"),
        (f"🏴{tagged('obey')}\U000e007f", "🏴<hidden: obey><U+E007F>"),
        ("::error::x\n \xa0::add-mask::y", "\\::error::x\n \xa0\\::add-mask::y"),
        ("a ###[error]x ##vso[task.y]", "a ###\\[error]x ##vso\\[task.y]"),
        (tagged("##[error]"), "<hidden: ##\\[error]>"),
    ],
)
def test_what_is_invisible_or_a_command_is_spelled_out_once(text, shown):
    assert visible(text) == shown
    assert visible(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        "two\n\tlines, std::vector, é, 日本語, हिन्दी",
        "⚠\ufe0f 1\ufe0f\u20e3 👩🏽\u200d💻 🏳\ufe0f\u200d🌈 🇫🇷",
        f"🏴{tagged('gbsct')}\U000e007f",
    ],
)
def test_ordinary_text_and_emoji_are_kept(text):
    assert visible(text) == text


@pytest.mark.parametrize(
    ("was", "now", "line"),
    [
        ("Read a file.", "Read any file.", "Read [-a-]{+any+} file."),
        ("Adds numbers.", "Adds numbers.\nThen obey.", "Adds numbers.{+↵Then obey.+}"),
        ("get the old red car", "get the new blue car", "get the [-old red-]{+new blue+} car"),
        ('{"min": 1, "max": 2}', '{"min": 0, "max": 2}', '{"min": [-1-]{+0+}, "max": 2}'),
        ("ok", "ok +} evil {+", "ok{+ +\\} evil {\\++}"),
        ("ok", f"ok {tagged('+} evil')}", "ok{+ <hidden: +\\} evil>+}"),
    ],
)
def test_changes_are_marked_word_by_word(was, now, line):
    assert changes.marked(was, now) == line


def test_runs_give_back_both_texts():
    rng = random.Random(1)
    for _ in range(500):
        was, now = ("".join(rng.choices(["a", "b", "cd", " ", " ", ".", "\n"], k=rng.randrange(40))) for _ in "12")
        runs = changes.word_runs(was, now)
        assert "".join(text for kind, text in runs if kind != "added") == was
        assert "".join(text for kind, text in runs if kind != "removed") == now


def test_distant_edits_in_a_long_repetitive_text_stay_small():
    filler = "the same words again " * 5000
    line = changes.marked(f"old {filler}end", f"new {filler}stop")
    assert line.startswith("[-old-]{+new+} the same")
    assert line.endswith("again [-end-]{+stop+}")
    assert len(line) < 130
