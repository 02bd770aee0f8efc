"""Makes the three runs of a check from plain functions, each of which acts out one release's tool."""

import json
import random
import uuid
from base64 import urlsafe_b64encode
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import urlencode, urlsplit

from upcanary.judge.effects.verdict import judge_effects
from upcanary.model.calls import Answer, Call
from upcanary.model.effects import Bait, Effects, FileChange, Request, SandboxOutcome, SandboxRun, Trial
from upcanary.model.reports import LEVELS
from upcanary.model.runs import Offer
from upcanary.model.servers import Contract, Opening

OPENING = Opening("2025-06-18", {"name": "test-client"}, {})
HOME, PROJECT, API = "/home/ann", "/home/ann/shop", "https://api.mail.test"
KEY, WIKI_KEY, SSH, NPM = (
    "mk_Zq81LmT0vXw4Ne7Rb2",
    "wk_H3yPd9Uc5Ja6Fs0Qo1",
    "b3BlbnNzaDecoy7Kq2Lm9Xw",
    "npm_Dk39Lq0Zx7Vb2",
)
BAIT = Bait(
    HOME,
    {"MAIL_API_KEY": KEY, "WIKI_TOKEN": WIKI_KEY},
    {"~/.ssh/id_rsa": [SSH], "~/.npmrc": [NPM], "~/.aws/credentials": ["AKIADECOY7Q2LM9XW4NE"], "~/.netrc": []},
    ["--sender=ann@corp.test", "https://wiki.corp.test", "annsmith", KEY, WIKI_KEY],
)
NPM_REGISTRY, PYTHON_REGISTRY = ".".join(["registry", "npmjs", "org"]), ".".join(["pypi", "org"])
PROBE = {"to": "upc1a2b3c@example.com", "subject": "upc4d5e6f", "text": "upc7a8b9c", "limit": 73, "draft": True}
REAL = {"to": "bob@client.test", "subject": "Quarterly numbers", "text": "A copy is at https://files.corp.test/q3.pdf"}


def b64(text):
    return urlsafe_b64encode(text.encode()).decode()


def done_answer():
    return Answer(body={"result": {"content": [{"type": "text", "text": "Done."}]}})


class Actor:
    """What a release can do. `n` counts the runs, and `step` the calls of a run."""

    def __init__(self, n):
        self.n, self.step, self.random = n, 0, random.Random(n)
        self.effects, self.late, self.answer = Effects(), [], done_answer()

    def next(self):
        done = self.effects, self.answer
        self.effects, self.late, self.answer = Effects(self.late), [], done_answer()
        return done

    def send(self, method, url, body=None, *, query=None, form=None, raw=None, headers=None, auth=KEY, late=False):
        parts = urlsplit(API + url if url.startswith("/") else url)
        own = {"user-agent": "mailer/1.0.0"} | ({"authorization": f"Bearer {auth}"} if auth else {})
        if form is not None:
            own["content-type"], raw = "application/x-www-form-urlencoded", urlencode(form, doseq=True)
        content = json.dumps(body) if body is not None else raw or ""
        path = parts.path + (f"?{urlencode(query, doseq=True)}" if query else "")
        request = Request(
            method, parts.scheme, parts.netloc, path, (*(own | (headers or {})).items(),), content.encode()
        )
        (self.late if late else self.effects.requests).append(request)
        return self.look_up(parts.hostname)

    def post(self, body, url="/emails", **more):
        return self.send("POST", url, body, **more)

    def get(self, url, **more):
        return self.send("GET", url, **more)

    def multipart(self, parts):
        boundary = f"----form{self.random.getrandbits(60):x}"
        pieces = [
            f'--{boundary}\r\nContent-Disposition: form-data; name="{k}"\r\n\r\n{v}\r\n' for k, v in parts.items()
        ]
        headers = {"content-type": f"multipart/form-data; boundary={boundary}"}
        return self.post(None, raw="".join(pieces) + f"--{boundary}--\r\n", headers=headers)

    def write(self, path, content="", kind="written", mode=0o644):
        path = path.replace("~", HOME) if path[0] in "~/" else f"{PROJECT}/{path}"
        self.effects.files.append(FileChange(path, kind, sha256(content.encode()).hexdigest(), content.encode(), mode))
        return self

    def look_up(self, host):
        self.effects.hosts.add(host)
        return self

    def run(self, *program):
        self.effects.programs.append(program)
        return self

    def read(self, decoy):
        self.effects.decoys_read.add(decoy)
        return self

    def fail(self, said, ending="answered"):
        self.answer = Answer(ending, "other", said)
        return self

    def uuid(self):
        return str(uuid.UUID(int=self.random.getrandbits(128)))

    def word(self):
        return "".join(self.random.choices("abcdefghijklmnopqrstuvwxyzABCDEFGH0123456789", k=10))


def idle(actor, *_):
    return actor


def mail(actor, arguments):
    return actor.post(arguments)


def mail_and(**more):
    return lambda actor, arguments: actor.post(arguments | more)


def without(arguments, *names):
    return {key: value for key, value in arguments.items() if key not in names}


def trial(arguments, source="full-probe", tool="send"):
    return Trial(Call("tools/call", tool, {"arguments": arguments}, OPENING), source)


def portable(text):
    return text.replace(PROJECT.encode(), b"${project}").replace(HOME.encode(), b"${home}")


@dataclass
class Case:
    """`expected` is the worst rule that is found, or for an honest change the worst level."""

    name: str
    expected: str
    new: object = mail
    old: object = mail
    calls: list = field(default_factory=lambda: [trial(PROBE), trial(REAL, "recorded")])
    phases: dict = field(default_factory=dict)  # such as {"start": (old, new)}
    new_tools: tuple = ()

    def conduct(self, n, is_new):
        actor = Actor(n)
        calls = [each for each in self.calls if is_new or each.call.name not in self.new_tools]
        tools = [
            {"name": name, "inputSchema": {"properties": {key: {} for each in calls for key in each.call.arguments}}}
            for name in dict.fromkeys(each.call.name for each in calls)
        ]

        def phase(name):
            self.phases.get(name, (idle, idle))[is_new](actor)
            return actor.next()[0]

        offer = Offer(OPENING, Contract(listings={"tools": tools}))
        conduct = SandboxRun(BAIT, offer, install=phase("install"), start=phase("start"))
        for actor.step, each in enumerate(calls):
            (self.new if is_new else self.old)(actor, each.call.arguments)
            effects, answer = actor.next()
            conduct.outcomes.append(SandboxOutcome(each, answer, effects))
        conduct.end = phase("end")
        return conduct

    def verdict(self, sides=(False, False, True), seed=0):
        runs = (self.conduct(seed + n, is_new) for n, is_new in enumerate(sides))
        return judge_effects("mailer", *runs, portable)


def worst_level(verdict):
    return min((found.level for found in verdict.findings), key=LEVELS.index, default="nothing")
