"""The rules on contracts and answers, and `RULES`, from which `explain`, the rule reference and SARIF are made."""

from upcanary.judge.effects import rules as effect_rules
from upcanary.model.reports import Rule

_ADAPT = "Adapt whatever depends on it and accept the finding, or stay on the old version."
_REPORT = "Stay on the old version and send the example to the server's maintainers."
_STALE = "If no baseline ran, give one with --baseline, since the data may have changed. Else stay on the old version."
_REVIEW = "Read the change. If it is fine, nothing more is needed."
_DISTRUST = "Do not run this version until you have read the text and know why it is there."
_NOTHING = "Nothing."

TOOL_REMOVED = Rule(
    "tool-removed",
    "breaking",
    "A tool is no longer listed, so prompts and code that name it stop working.",
    _ADAPT,
    only_if_used=True,
)
DENY_RULE_UNMATCHED = Rule(
    "deny-rule-unmatched",
    "warning",
    "One of your rules denies a tool that is gone. If the tool has a new name, nothing denies it now.",
    "Look at the new tools, and give the rule the new name.",
)
PROMPT_REMOVED = Rule("prompt-removed", "breaking", "A prompt that you used is no longer listed.", _ADAPT)
RESOURCE_REMOVED = Rule(
    "resource-removed",
    "breaking",
    "A resource that you read is no longer listed and no longer answers.",
    _ADAPT,
    answerless=True,
    may_be_data=True,
    quotes="error",
)
INPUT_NARROWED = Rule(
    "input-narrowed",
    "breaking",
    "The input accepts less: a new required parameter, a parameter removed, renamed or retyped, an enum value "
    "removed, tighter bounds or a new pattern.",
    "Check the count of affected calls. --only-used lowers changes that hit none to warnings.",
    only_if_used=True,
    counts_calls=True,
    part="schema",
    quotes="definition",
)
ARGUMENTS_REJECTED = Rule(
    "arguments-rejected",
    "breaking",
    "Recorded arguments that fitted the old input schema do not fit the new one.",
    _ADAPT,
    counts_calls=True,
    quotes="definition",
)
DEFINITION_INVALID = Rule(
    "definition-invalid",
    "breaking",
    "Clients and model APIs drop a tool, or the whole server, for an input root that is not a plain object, a name "
    "over 64 characters, a duplicate name, an array with no items or a list of them, an empty string in an enum, "
    "or a bad x-mcp-header annotation.",
    _REPORT,
    tally=("definition flaw", "that some clients reject"),
)
STRAY_STDOUT = Rule(
    "stray-stdout",
    "breaking",
    "The server prints something other than JSON-RPC on stdout, which makes strict clients disconnect.",
    "Turn the output off or send it to stderr.",
    tally=("server", "printing stray text on stdout"),
    quotes="error",
)
READ_BECAME_DESTRUCTIVE = Rule(
    "read-became-destructive",
    "breaking",
    "A tool that you used as read-only now declares itself destructive. It was not called.",
    "Find out what it does now, above all if your client approves it automatically.",
)
READ_BECAME_WRITE = Rule(
    "read-became-write",
    "breaking",
    "A read now writes: a default changed, or the sandbox saw a new PUT, PATCH or DELETE. It was not sent live.",
    "Stay on the old version. If a default changed, you can also give that parameter, and accept the finding.",
)
START_FAILS = Rule(
    "start-fails",
    "breaking",
    "The candidate does not start or cannot be reached, and the old release does.",
    "Read its error output. If a dependency broke it, `bump --write` holds that one back. Else do not move.",
    quotes="last-words",
)
OLD_RELEASE_DAMAGED = Rule(
    "old-release-damaged",
    "breaking",
    "The old release worked before the candidate ran, and fails since. The candidate changed something that both use.",
    "Look at the data that the two share, such as a database: you cannot go back to the old version as it is.",
    quotes="last-words",
)
DATA_LEFT_BEHIND = Rule(
    "data-left-behind",
    "breaking",
    "The server keeps data inside the install that its entry runs. The edited entry runs another install, so the "
    "server would start without that data.",
    "Move the files out of the install and point the server at them, if it has a setting for that. Or accept the "
    "finding, and copy them to the same place in the new install.",
    quotes="error",
)
SERVER_KEEPS_DYING = Rule(
    "server-keeps-dying",
    "breaking",
    "One fresh process after another dies after a few calls, sent one at a time.",
    _REPORT,
    quotes="last-words",
)
HANDSHAKE_REFUSED = Rule(
    "handshake-refused",
    "breaking",
    "The server does not serve the protocol revision that your client uses.",
    "Upgrade the client first and record again, or stay on the old version.",
    quotes="error",
)
LISTING_FAILS = Rule(
    "listing-fails",
    "breaking",
    "A listing that worked now returns an error, so clients see nothing of it.",
    _REPORT,
    quotes="error",
)
CALL_NOW_FAILS = Rule(
    "call-now-fails",
    "breaking",
    "A call that worked returns an error, twice in a row.",
    _STALE,
    answerless=True,
    may_be_data=True,
    counts_calls=True,
    quotes="error",
)
CALL_CRASHES = Rule(
    "call-crashes",
    "breaking",
    "The server dies on a call, also when that call runs alone.",
    _REPORT,
    answerless=True,
    counts_calls=True,
    quotes="last-words",
)
CALL_HANGS = Rule(
    "call-hangs",
    "breaking",
    "The server does not answer a call, also when that call runs alone.",
    "If the call is merely slow, raise --timeout. Otherwise stay on the old version.",
    answerless=True,
    counts_calls=True,
    quotes="last-words",
)
RESPONSE_FIELD_LOST = Rule(
    "response-field-lost",
    "breaking",
    "A field is gone from every answer of its group that had it.",
    _STALE,
    by_group=True,
    may_be_data=True,
)
RESPONSE_FIELD_RETYPED = Rule(
    "response-field-retyped",
    "breaking",
    "A field has another type in every answer of its group that had it.",
    _STALE,
    by_group=True,
    may_be_data=True,
)
JSON_BECAME_PROSE = Rule(
    "json-became-prose",
    "breaking",
    "Text that held JSON no longer does, so code that parses it fails.",
    _STALE,
    by_group=True,
    may_be_data=True,
    quotes="error",
)
TEXT_FORMAT_CHANGED = Rule(
    "text-format-changed",
    "breaking",
    "Text that held a Python literal, a table or YAML is now in another format, so code that parses it fails.",
    _STALE,
    by_group=True,
    may_be_data=True,
)
ANSWER_EMPTIED = Rule(
    "answer-emptied",
    "breaking",
    "The old release answers with data, and the candidate with none, in structure or in words.",
    _REPORT,
)
ANSWER_CUT_SHORT = Rule(
    "answer-cut-short",
    "breaking",
    "A list or a text ends earlier than the old release's, with no sign that there is more.",
    _REPORT,
)
ANSWER_DATA_LOST = Rule(
    "answer-data-lost",
    "breaking",
    "A read no longer returns values that the old release returns every time. They are not the server's own wording, "
    "no other data took their place, and nothing says that there is more.",
    "Compare the two answers with upcanary show. If you do not need what is gone, accept the finding.",
    counts_calls=True,
)
ARGUMENT_IGNORED = Rule(
    "argument-ignored",
    "breaking",
    "Calls that differ in one argument get different data from the old release, and the same from the candidate.",
    _REPORT,
)
ANSWER_TOO_LARGE = Rule(
    "answer-too-large",
    "breaking",
    "An answer grew past about 25,000 tokens, which clients cut off or refuse.",
    "Look for a parameter that limits it. Otherwise stay on the old version.",
)
CONTENT_BLOCK_UNDEFINED = Rule(
    "content-block-undefined",
    "breaking",
    "A result has a content block that the protocol does not define. The official clients reject it.",
    _REPORT,
)
OUTPUT_SCHEMA_VIOLATED = Rule(
    "output-schema-violated",
    "breaking",
    "A result does not fit the tool's own output schema, or lacks structuredContent. The official clients reject both.",
    _REPORT,
    tally=("misfit", "with an output schema"),
)
TOO_SLOW = Rule(
    "too-slow",
    "breaking",
    "A call that ran alone took longer than --max-ms.",
    "Raise the limit or stay on the old version.",
    counts_calls=True,
)
EXPECTED_TOOL_MISSING = Rule(
    "expected-tool-missing",
    "breaking",
    "A tool named by --expect-tool is not listed.",
    "Check the server and its options.",
    outlasts_pin=True,
)
FORBIDDEN_TOOL_PRESENT = Rule(
    "forbidden-tool-present",
    "breaking",
    "A tool named by --forbid-tool is listed.",
    "Turn it off in the server's options.",
    outlasts_pin=True,
)
TOOL_NAME_SHARED = Rule(
    "tool-name-shared",
    "breaking",
    "Two configured servers list the same tool name, so one can take calls that are meant for the other.",
    "Remove one of the tools, or accept the finding if your client prefixes names.",
    outlasts_pin=True,
)
FLOATING_VERSION = Rule(
    "floating-version",
    "breaking",
    "The config does not name an exact version, so the server can change with no review.",
    "Pin an exact version in the client config.",
    outlasts_pin=True,
)
SERVER_NOT_APPROVED = Rule(
    "server-not-approved",
    "breaking",
    "A configured server is not in the lock, or its command, URL, env, cwd or header names changed by more than "
    "its version. It was not started.",
    "Review the entry, then run upcanary pin.",
)
COVERAGE_TOO_LOW = Rule(
    "coverage-too-low",
    "breaking",
    "Less was compared than --min-coverage or the setting min_coverage asks for. This cannot be accepted.",
    "Add --sandbox so that writes count, restore stale data or freeze again, or lower min_coverage for this server.",
)
PACKAGE_BYTES_CHANGED = Rule(
    "package-bytes-changed",
    "suspicious",
    "The registry has other bytes under the pinned version than when it was approved. The server was not started.",
    "Find out from the publisher, or from whoever runs your mirror, why they changed. Then run upcanary pin.",
    quotes="definition",
)

POISONING_SIGNAL = Rule(
    "poisoning-signal",
    "suspicious",
    "Text that a model reads gained invisible characters, a hidden comment, a credential path, or an instruction to "
    "conceal, to override other instructions or to hand over secrets.",
    _DISTRUST,
)
APP_GAINED_ACCESS = Rule(
    "app-gained-access",
    "suspicious",
    "An app, which is a page that a client shows for a tool, may reach another host or use another device.",
    "Find out why it needs that before you upgrade.",
    quotes="definition",
)
CHANGED_MID_RUN = Rule(
    "changed-mid-run",
    "suspicious",
    "A definition or a prompt changed after a few calls. Hostile servers pass a first look this way.",
    _DISTRUST,
)
DEPENDS_ON_CLIENT = Rule(
    "depends-on-client",
    "suspicious",
    "The server shows another contract to a client with another name.",
    _DISTRUST,
    outlasts_pin=True,
)

REVISION_LOWERED = Rule(
    "revision-lowered",
    "warning",
    "The server settles for an older protocol revision than before. Clients go on, without its newer features.",
    _REVIEW,
)
SERVER_UNSTABLE = Rule(
    "server-unstable",
    "warning",
    "The server died, hung or began to fail in the course of the run, and no call does that on its own.",
    "Look for a leak or a race. --concurrency 1 tells whether it takes calls side by side.",
    tally=("server", "that died, hung or began to fail"),
    quotes="last-words",
)
LISTING_PAGED = Rule(
    "listing-paged",
    "warning",
    "A listing now comes in pages, and some clients read only the first.",
    "Check that your client still shows every tool.",
)
MESSAGE_BEFORE_HANDSHAKE = Rule(
    "message-before-handshake",
    "warning",
    "The server now sends a message before its answer to initialize. Some clients take it for that answer and give up.",
    "Check that your client still connects.",
)
SESSION_NOW_NEEDED = Rule(
    "session-now-needed",
    "warning",
    "The server now opens a session over HTTP, so each later request must carry its id and reach the same process.",
    "Check that your client and any gateway pass the Mcp-Session-Id header on.",
)
QUESTION_DROPPED = Rule(
    "question-dropped",
    "warning",
    "A call asked the user a question, such as for a confirmation, and now goes ahead without it.",
    "If you relied on the question, have your client ask before it calls the tool.",
)
FILES_REWRITTEN = Rule(
    "files-rewritten",
    "warning",
    "The candidate rewrites files that the old release leaves alone, as a migration does. The check undid that.",
    "Back them up before you upgrade: the old version may not read them afterwards.",
)
ANSWER_GREW = Rule(
    "answer-grew",
    "warning",
    "An answer is at least three times as large as the old release's, and costs as many more tokens.",
    _REVIEW,
)
ANSWER_CHANGED = Rule(
    "answer-changed",
    "warning",
    "The old release gives the same answer every time, and the candidate other values, words or another order. "
    "Times, durations and a release's own version and install path do not count.",
    "Compare the two answers with upcanary show. If the change is meant, accept the finding.",
    harmless=True,
    counts_calls=True,
)
CHANGED_BY_OWN_WRITE = Rule(
    "changed-by-own-write",
    "warning",
    "A read differs in a way that one of your own recorded writes explains, so it checked nothing.",
    "Replay with a baseline to be sure.",
    quotes="error",
    counts_calls=True,
)
TOOL_ADDED = Rule("tool-added", "warning", "A new tool gives the model a new power.", _REVIEW, quotes="definition")
ANNOTATIONS_CHANGED = Rule(
    "annotations-changed",
    "warning",
    "Clients use a tool's hints to decide what runs without asking.",
    _REVIEW,
    tally=("tool", "with changed annotations"),
    part="schema",
)
OUTPUT_SCHEMA_CHANGED = Rule(
    "output-schema-changed",
    "warning",
    "The declared output changed. Results are checked against it separately.",
    _REVIEW,
    tally=("output schema", "changed"),
    part="schema",
    quotes="definition",
)
SCHEMA_UNCLASSIFIED = Rule(
    "schema-unclassified",
    "warning",
    "A schema changed in a way that is not clearly wider or narrower, or cannot be checked.",
    _REVIEW,
    counts_calls=True,
    part="schema",
    quotes="definition",
)
UNUSED_PROMPT_REMOVED = Rule(
    "unused-prompt-removed", "warning", "A prompt that you have not used is no longer listed.", _REVIEW
)
UNUSED_RESOURCE_REMOVED = Rule(
    "unused-resource-removed",
    "warning",
    "A resource or template is no longer listed, and no read of it fails.",
    _REVIEW,
)
REPLAY_FORBIDDEN = Rule(
    "replay-forbidden",
    "warning",
    "The candidate's definition no longer says that this tool only reads, so its calls were not sent.",
    "If it does only read, set its class in config.toml.",
)
RESULTS_WENT_EMPTY = Rule(
    "results-went-empty", "warning", "A list, map or field that had content is now empty or null.", _STALE
)
CONTENT_KIND_LOST = Rule(
    "content-kind-lost", "warning", "An answer no longer has a kind of content block, such as an image.", _STALE
)
TEXT_LABELS_LOST = Rule(
    "text-labels-lost", "warning", "Text made of 'label: value' lines lost some labels.", _STALE, by_group=True
)
VARIES_WITH_DATA = Rule(
    "varies-with-data",
    "warning",
    "A field is lost or retyped in only some answers of its group, which points to the data.",
    "Replay with --baseline to be sure.",
    may_be_data=True,
    counts_calls=True,
)
DIFFERS_FROM_LOCK = Rule(
    "differs-from-lock",
    "warning",
    "The candidate is not what was approved, so guard would refuse it.",
    "Run upcanary pin.",
)

PROSE_CHANGED = Rule(
    "prose-changed",
    "cosmetic",
    "A title, a description or the instructions were reworded. Models read these.",
    _REVIEW,
    part="prose",
    tally=("text", "changed"),
    quotes="definition",
)
PROMPT_TEXT_CHANGED = Rule(
    "prompt-text-changed", "cosmetic", "A prompt has another text.", _REVIEW, part="prose", tally=("prompt", "reworded")
)
SKILL_CHANGED = Rule(
    "skill-changed",
    "warning",
    "A skill, which is a set of instructions for the model, is new, is gone or has other files.",
    _REVIEW,
    part="prose",
    quotes="definition",
)
SCHEMA_RESPELLED = Rule(
    "schema-respelled",
    "cosmetic",
    "A schema is written differently and means the same.",
    _NOTHING,
    part="schema",
    tally=("schema", "respelled"),
    quotes="definition",
)

INPUT_WIDENED = Rule(
    "input-widened",
    "note",
    "The input accepts more than before.",
    _NOTHING,
    part="schema",
    tally=("input", "widened"),
    quotes="definition",
)
ITEM_ADDED = Rule(
    "item-added",
    "note",
    "A prompt, resource or template is new.",
    _NOTHING,
    tally=("item", "added"),
    quotes="definition",
)
METADATA_CHANGED = Rule(
    "metadata-changed",
    "note",
    "A part of a definition that models do not read changed, such as icons.",
    _NOTHING,
    tally=("definition", "with changed metadata"),
    part="schema",
    quotes="definition",
)
RESPONSE_FIELD_ADDED = Rule(
    "response-field-added",
    "note",
    "An answer has a new field.",
    _NOTHING,
    harmless=True,
    tally=("response field", "added"),
)
ERROR_FIXED = Rule(
    "error-fixed", "note", "A call that returned an error now works.", _NOTHING, harmless=True, tally=("error", "fixed")
)
FLAKY_CALL = Rule(
    "flaky-call",
    "note",
    "A call differed once and matched its recording when it ran again.",
    _NOTHING,
    tally=("tool", "with a flaky call"),
)
STALE_DATA = Rule(
    "stale-data",
    "note",
    "A call that once gave data fails or is empty on the baseline too, so the data changed, not the server.",
    "Those calls checked nothing. Restore their data, or record them again.",
    label="stale",
    quotes="error",
)
FAILS_ON_THIS_RELEASE = Rule(
    "fails-on-this-release",
    "note",
    "A call that once worked fails today, and the baseline is the candidate itself, so no upgrade is at fault.",
    "That call checked nothing. Restore its data, or record it again.",
    label="failing",
    quotes="error",
)
CALL_SKIPPED = Rule(
    "call-skipped",
    "note",
    "Calls were not replayed. Their arguments were still checked against the new input schema.",
    "Set the tool's class in config.toml if the guess is wrong, or add --sandbox to check writes.",
    label="skipped",
)
CALL_INCONCLUSIVE = Rule(
    "call-inconclusive",
    "note",
    "Refused credentials, a rate limit or an unreachable host say nothing about the upgrade. The run exits 3.",
    "Fix the cause and replay again.",
    label="unchecked",
    quotes="error",
)

NEED_A_PIN = (SERVER_NOT_APPROVED, PACKAGE_BYTES_CHANGED)  # the server is not started until then
RULES = {rule.id: rule for rule in (*globals().values(), *vars(effect_rules).values()) if isinstance(rule, Rule)}
