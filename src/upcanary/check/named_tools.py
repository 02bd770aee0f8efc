"""What a removed tool breaks in the user's own files."""

from dataclasses import replace

from upcanary.check.definition import Check
from upcanary.judge import rules
from upcanary.judge.upgrade import CheckRuns
from upcanary.support.places import project_root
from upcanary.support.words import matches


def with_mentions(check: Check, runs: CheckRuns) -> CheckRuns:
    """Adds the places that name a removed tool, and a finding for each denial that has lost all its tools."""
    old, new = runs.pair.old, runs.pair.new
    is_listed = bool(new.offers) and new.offers[0].refusal is None and "tools" not in new.offers[0].listing_errors
    if not (is_listed and (removed := old.tools.keys() - new.tools.keys())):
        return runs
    from upcanary.clients.mentions import mentions_of

    server = check.server
    named_in: dict[str, dict[str, None]] = {}
    denials: dict[str, dict[str, None]] = {}
    name, project = server.selection.name or "", project_root(server.selection.store)
    for mention in mentions_of(removed, name, project, server.as_configured):
        # A pattern that still has other tools goes on working for those.
        if not any(matches(mention.name, tool) for tool in new.tools):
            for tool in (tool for tool in removed if matches(mention.name, tool)):
                (denials if mention.denies else named_in).setdefault(tool, {})[mention.place] = None
    message = "a rule that denies it, or asks first, no longer matches any tool"
    findings = [rules.DENY_RULE_UNMATCHED.finding(tool, message, named_in=tuple(denials[tool])) for tool in denials]
    places = {tool: tuple(own) for tool, own in named_in.items()}
    return replace(runs, findings=(*runs.findings, *findings), named_in=places)
