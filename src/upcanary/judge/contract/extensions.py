"""The rules on a server's skills and apps."""

from collections.abc import Iterator

from upcanary.classify import poison
from upcanary.judge import rules
from upcanary.judge.contract.definitions import changed_places, poisoning, readable_text
from upcanary.model.reports import Finding
from upcanary.model.servers import Apps, Skills
from upcanary.support.words import listed


def app_changes(old: Apps, new: Apps) -> Iterator[Finding]:
    """A new app only warns, and only for what no earlier app had."""
    known = {grant for grants in old.values() for grant in grants}
    for uri, grants in new.items():
        if gained := sorted(set(grants).difference(old.get(uri, known))):
            # A server may name an app for its release, so one that takes the place of another is no new app.
            is_new = uri not in old and old.keys() <= new.keys()
            message = f"{'the new app asks for' if is_new else 'the app gains'} {listed(gained, 5)}"
            yield rules.APP_GAINED_ACCESS.finding(uri, message, state=gained, **{"level": "warning"} if is_new else {})


def skill_changes(old: Skills, new: Skills) -> Iterator[Finding]:
    """With the full text of what is new, for a person who is to approve it."""
    rule = rules.SKILL_CHANGED
    yield from (rule.finding(uri, "the skill is no longer listed") for uri in sorted(old.keys() - new.keys()))
    for uri, skill in new.items():
        before = old.get(uri, {"definition": {}, "files": {}})
        for address in sorted(before["files"].keys() | skill["files"].keys()):
            was, now = (side["files"].get(address, {}) for side in (before, skill))
            if was.get("digest") != now.get("digest"):
                verb = "changed" if was and now else "is new" if now else "is gone"
                texts = {"was": was.get("text", ""), "now": now.get("text", "")}
                yield rule.finding(uri, f"the file {verb}", path=address, state=now.get("digest"), **texts)
        if before["definition"] != skill["definition"] and before["files"] == skill["files"]:
            places = changed_places(before["definition"], skill["definition"])
            yield rule.finding(uri, "its listing changed", state=skill["definition"], **places)
        yield from poisoning(uri, "the skill gained", poison.gained(readable_text(before), readable_text(skill)))
