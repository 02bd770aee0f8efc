"""Variables that a server needs and nobody has set: which they are, and what could stand in them."""

import re
from collections.abc import Collection, Sequence

from upcanary.launch.sandbox.lookalikes import CAPITALS, HEX, made_up_text, made_up_uuid
from upcanary.redaction.public_values import public_value
from upcanary.redaction.redactor import MASK
from upcanary.support.words import listed, word_set, words_of

_MOST_NAMES, _MOST_TEXT, _LONGEST_LINE = 12, 300_000, 2000
# By a word of the name: the prefix that the service's tokens have, and the length of the rest.
_TOKEN_FORMS = {
    "github": ("ghp_", 36),
    "gh": ("ghp_", 36),
    "gitlab": ("glpat-", 20),
    "slack": ("xoxb-", 48),
    "openai": ("sk-", 48),
    "anthropic": ("sk-ant-api03-", 95),
    "stripe": ("sk_test_", 32),
    "resend": ("re_", 33),
    "firecrawl": ("fc-", 32),
    "notion": ("ntn_", 46),
    "linear": ("lin_api_", 40),
    "tavily": ("tvly-", 32),
    "sendgrid": ("SG.", 66),
    "supabase": ("sbp_", 40),
    "hf": ("hf_", 34),
    "google": ("AIza", 35),
    "gemini": ("AIza", 35),
}
_DATABASES = {
    "postgresql://app@{}:5432/app": word_set("database db postgres postgresql pg"),
    "mysql://app@{}:3306/app": word_set("mysql mariadb"),
    "mongodb://{}:27017/app": word_set("mongo mongodb"),
    "redis://{}:6379": word_set("redis"),
}
_ADDRESSES = word_set("url uri endpoint base dsn webhook")
_SWITCHES = word_set("enable enabled disable disabled use is allow skip debug verbose only readonly insecure")
_BY_LAST_WORD = {
    "user@example.com": word_set("email mail username user login from sender"),
    "8080": word_set("port"),
    "/tmp": word_set("path dir directory folder root home"),
    "/dev/null": word_set("file"),
    "us-east-1": word_set("region"),
    "30": word_set("timeout limit size count retries seconds interval ttl"),
    "1": word_set("version"),
    "info": word_set("level"),
}

# A single word in capitals may be anything, so it counts only where it is said to be a variable.
_NAME = (
    r"(?<![\w/-])(?:[A-Z][A-Z\d]{0,30}(?:_[A-Z\d]{1,30}){1,8}|[A-Z]{3,30}(?= env(?:ironment)? var)"
    r"|(?:(?<=variable )|(?<=KeyError: '))[A-Z]{3,30})(?![\w/-]|\.\w)"
)
_NEED = (
    r"(?i)\b(?:requires?d?|missing|must|needs?|needed|set|unset|provided?|specify|export|undefined|keyerror|empty"
    r"|not (?:defined|found|configured|present|specified))\b"
)
_NO_NEED = r"(?i)\b(?:optional(?:ly)?|deprecated|default(?:s|ing)?|to (?:enable|disable|debug))\b"
_LIST_ITEM = rf"\W{{0,20}}{_NAME}"
_NEVER = (
    r"(?:LD|DYLD|NODE|NPM|UV|PIPX?|PNPM|YARN|BUN|DENO|XDG|LC|SSL|OPENSSL|GIT|SSH|BASH|JAVA|ERR|MODULE)_.*"
    r"|.*_(?:PROXY|CA_BUNDLE|OPTIONS|OPTS|ERROR|FOUND|FAILED|REQUIRED|MISSING|HERE)|(?:YOUR|MISSING|INVALID)_.*"
    r"|PYTHON.*|VIRTUAL_ENV|DOCKER_HOST|PATH|HOME|USER|SHELL|ENV|IFS|PWD|TERM|LANG|TMP(?:DIR)?|TEMP|DISPLAY|CLASSPATH"
    r"|(?:PERL|RUBY|GCONV|GLIBC|DOTNET).*"
)


def names_a_secret(name: str) -> bool:
    return public_value(name, "x") == MASK


def made_up(name: str) -> str:
    """A plausible value, from the name alone."""
    words = words_of(name) or ["app"]
    last, host = words[-1], f"{words[0]}.example.com"
    if last in _ADDRESSES or words[-2:] == ["connection", "string"]:
        database = next((url for url, kinds in _DATABASES.items() if kinds.intersection(words)), None)
        path = f"/{made_up_text(name, 32)}" if names_a_secret(name) else ""
        return database.format(host) if database else f"https://{host}{path}"
    if words[-3:] == ["access", "key", "id"]:
        return "AKIA" + made_up_text(name, 16, CAPITALS)
    if _SWITCHES.intersection((words[0], last)):
        return "false"
    if names_a_secret(name):
        prefix, length = next((_TOKEN_FORMS[word] for word in words if word in _TOKEN_FORMS), ("", 40))
        return prefix + made_up_text(name, length, HEX)
    if last in ("host", "hostname", "domain", "server"):
        return host
    if last == "id":
        return made_up_uuid(name)
    return next((value for value, endings in _BY_LAST_WORD.items() if last in endings), "example")


def variables_asked_for(text: str) -> list[str]:
    """The variables that a server's last words say it needs. None of them can change which code runs."""
    return [name for alternatives in _needs(text) for name in alternatives]


def _needs(text: str) -> list[list[str]]:
    """For each thing that it needs, the variables of which one will do."""
    lines = [line[:_LONGEST_LINE] for line in re.sub(r"\x1b\[[\d;]*m", "", text[-_MOST_TEXT:]).splitlines()]
    needs: list[list[str]] = []
    is_in_list = False
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if is_field := "Field required" in following:  # pydantic names a setting, whose variable is in capitals
            line = line.upper()
        has_need = bool(re.search(_NEED, line))
        is_listed = bool(re.match(_LIST_ITEM, line) and (is_in_list or is_field))
        if has_need or is_listed:
            for sentence in re.split(r"\. |; ", line):
                if not re.search(_NO_NEED, sentence):
                    _add_needs(needs, sentence)
        is_in_list = (has_need and line.rstrip().endswith(":")) or (is_in_list and is_listed)
    return needs


def _add_needs(needs: list[list[str]], sentence: str) -> None:
    """An "or" joins two names, and so does a common start, as in API_KEY and API_KEY_FILE."""
    before: list[str] = []
    end = 0
    for found in re.finditer(_NAME, sentence):
        name, between, end = found[0], sentence[end : found.start()], found.end()
        if re.fullmatch(_NEVER, name) or sum(map(len, needs)) >= _MOST_NAMES:
            continue
        akin = (need for need in needs if name in need or name.removesuffix("_FILE") in need or f"{name}_FILE" in need)
        need = next(akin, before if re.search(r"(?i)\b(?:n?or|one of)\b", between) else [])
        if not need:
            needs.append(need)
        if name not in need:
            need.append(name)
            need.sort(key=lambda name: name.endswith("_FILE"))  # no file can be made up for it
        before = need


def made_up_remark(names: Sequence[str]) -> str:
    return f"The server asked for variables that are not set, so these were made up: {listed(names, None)}."


class MadeUpVariables:
    """Which variables to make up for the next start. Of alternatives it tries one at a time."""

    def __init__(self, given: Collection[str]) -> None:
        self._given = given
        self._needs: list[list[str]] = []  # the first of each is in use
        self._known: set[str] = set()

    @property
    def names(self) -> list[str]:
        return sorted(need[0] for need in self._needs)

    def revise(self, stderr: str) -> bool:
        """After a start that failed. Returns whether there is something else to try."""
        asked = [[name for name in need if name not in self._given] for need in _needs(stderr)]
        if new := [need for need in asked if need and self._known.isdisjoint(need)]:
            self._needs += new
            self._known.update(*new)
            return True
        if open_choice := next((need for need in reversed(self._needs) if need[1:]), None):
            del open_choice[0]
            return True
        # No alternative did alone, so it may want them together.
        untried = [name for need in asked for name in need if name not in self.names]
        self._needs += ([name] for name in untried)
        return bool(untried)
