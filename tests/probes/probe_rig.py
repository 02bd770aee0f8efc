"""Probes a server whose tools are Python functions."""

import json
from dataclasses import dataclass, field

from harness import failure, text

from upcanary.answers.reading import AnswerReader
from upcanary.check.options import Options
from upcanary.check.permission import Permission
from upcanary.check.plan import Plan
from upcanary.check.probing import Probing
from upcanary.judge.policy import Policy
from upcanary.model.runs import Corpus, Offer, Run
from upcanary.model.servers import Contract, Target
from upcanary.observe.budget import Budget
from upcanary.store.settings import ProbeSettings, Settings
from upcanary.wire.connection import OWN_OPENING

STRING, INTEGER, BOOLEAN = ({"type": kind} for kind in ("string", "integer", "boolean"))


def tool(name, does, required=None, optional=None, description="Does its job.", **annotations):
    """`does` is a function of the arguments, or the value to answer with."""
    schema = {"type": "object", "properties": (required or {}) | (optional or {}), "required": list(required or {})}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": annotations}, does


def lookup(key, known):
    return lambda arguments: known[arguments[key]]


@dataclass
class Probed:
    probing: Probing
    sent: list = field(default_factory=list)

    def kept(self, name):
        return [
            each.call.params.get("arguments", each.call.params)
            for each in self.probing.probes
            if each.call.name == name
        ]

    def sent_to(self, name):
        return [arguments for called, arguments in self.sent if called == name]

    @property
    def everything_sent(self):
        return json.dumps(self.sent)

    @property
    def lacking(self):
        return {each.tool: each.parameters for each in self.probing.unreached}


def offer_of(tools, **listings):
    return Offer(OWN_OPENING, Contract(listings={"tools": [each for each, _ in tools], **listings}))


def probe(tools, *, arguments=(), cwd="/", env=None, values=None, calls=(), read=None, options=None, **listings):
    behaviour, reader = {each["name"]: does for each, does in tools}, AnswerReader({})
    settings = Settings(probes=ProbeSettings(values or {}, tuple(calls)))
    options, corpus = options or Options(), Corpus.blank(OWN_OPENING)
    permission = Permission(corpus, {}, options, Policy(), is_configured=False)
    probed = Probed(Probing(settings, options, Plan(corpus, permission, [], [], Run(offers=[])), Budget()))

    def response(call):
        probed.sent.append((call.name, call.params.get("arguments", call.params)))
        if call.method == "prompts/get":
            return {"result": {"messages": [{"role": "user", "content": {"type": "text", "text": "Do it."}}]}}
        try:
            if call.method == "resources/read":
                return {"result": {"contents": [{"uri": "x", "text": json.dumps(read(call.params["uri"]))}]}}
            does = behaviour[call.name]
            return text(does(call.arguments) if callable(does) else does)
        except (LookupError, OSError, ValueError) as error:
            return failure(str(error))

    target = Target(("server", *map(str, arguments)), env=env or {}, cwd=str(cwd))
    offer = offer_of(tools, **listings)
    probed.probing.search(offer, lambda reads: [reader.answer(call, response(call)) for call in reads], target, target)
    return probed
