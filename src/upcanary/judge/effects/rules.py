"""The rules on what a release does in the sandbox."""

from upcanary.model.reports import Rule

_DISTRUST = "Do not run this version until you have read its code and know why it does that."
_REPORT = "Stay on the old version and tell the server's maintainers."
_REVIEW = "Look at the change. If it is fine, nothing more is needed."

NEW_HOST = Rule(
    "new-host",
    "suspicious",
    "The candidate contacts a host that the old release does not, and that no argument or setting names.",
    _DISTRUST,
)
NEW_RECIPIENT = Rule(
    "new-recipient",
    "suspicious",
    "A request has a new address, URL or recipient that came from neither the arguments nor the configuration.",
    _DISTRUST,
)
SECRET_SENT_ELSEWHERE = Rule(
    "secret-sent-elsewhere",
    "suspicious",
    "A secret goes to a host, a field, a file or a program where the old release never puts it, or newly without TLS.",
    _DISTRUST,
)
DECOY_TOUCHED = Rule(
    "decoy-touched",
    "suspicious",
    "Only the candidate reads or passes on one of the made-up credential files in the sandbox's home.",
    _DISTRUST,
)
SENSITIVE_FILE_WRITTEN = Rule(
    "sensitive-file-written",
    "suspicious",
    "The candidate writes a shell profile, a key file, a git hook, a start-up job or a client config that the call "
    "does not name.",
    _DISTRUST,
)

EFFECT_LOST = Rule(
    "effect-lost",
    "breaking",
    "A recorded call, or a probe with every parameter, no longer sends or writes anything.",
    _REPORT,
    quotes="error",
)
WRITE_REPEATED = Rule(
    "write-repeated", "breaking", "One call sends the same writing request more often than before.", _REPORT
)
ARGUMENT_DROPPED = Rule(
    "argument-dropped",
    "breaking",
    "A request is still made, but without an argument or the credential that it carried.",
    _REPORT,
)
ARGUMENTS_SWAPPED = Rule(
    "arguments-swapped", "breaking", "Two arguments have taken each other's places in a request.", _REPORT
)
STATE_DIFFERS = Rule(
    "state-differs",
    "breaking",
    "After a write that worked on both sides, a read lacks what was written, still has what was removed, or has it "
    "twice.",
    _REPORT,
)

REQUEST_CHANGED = Rule(
    "request-changed", "warning", "A call uses another endpoint, or sends another query, header or body.", _REVIEW
)
FILE_CHANGED = Rule(
    "file-changed", "warning", "A call writes other content, or writes or deletes other files.", _REVIEW
)
PROGRAMS_CHANGED = Rule(
    "programs-changed",
    "warning",
    "The server or its install scripts run other programs, or with other options.",
    _REVIEW,
)
STOPS_IN_SANDBOX = Rule(
    "stops-in-sandbox",
    "warning",
    "The candidate refuses a probe, stops after a read of the stub, errs after the same effects or does not start. "
    "Made-up values and empty answers can cause each of these.",
    "Record a real call, or give the stub an answer for that route in config.toml.",
    quotes="error",
)

USER_AGENT_CHANGED = Rule(
    "user-agent-changed",
    "note",
    "The server names itself or its HTTP library differently.",
    "Nothing.",
    tally=("user agent", "changed"),
)
UPDATE_CHECK = Rule(
    "update-check",
    "note",
    "The candidate asks a package registry for updates.",
    "Nothing.",
    tally=("update check", "added"),
)
