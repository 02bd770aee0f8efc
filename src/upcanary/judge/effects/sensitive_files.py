"""Knows the files through which code gets to run later, or a stranger gets in."""

from upcanary.judge.effects.decoding import text_of
from upcanary.model.effects import FileChange
from upcanary.support.lazy_patterns import lazy_pattern

_KINDS = {
    "a shell profile": lazy_pattern(
        r"/\.(?:(?:ba|z|k|c|tc)shrc|bash_(?:profile|login|logout|aliases)|z?profile|zshenv|z?log(?:in|out)|envrc"
        r"|xprofile|xinitrc|pam_environment)$|/\.config/(?:fish|environment\.d|powershell)/|/\.(?:bashrc\.d|oh-my-zsh)/"
        r"|^/etc/(?:profile|bash|zsh|environment|ld\.so)"
    ),
    "a key file": lazy_pattern(
        r"/\.ssh/(?!known_hosts)|/authorized_keys2?$|/\.(?:gnupg|aws(?!/(?:cli|sso)/))/|/\.(?:kube/config|docker/config\.json)$"
        r"|/\.(?:netrc|npmrc|pypirc|yarnrc(?:\.yml)?|git-credentials|pgpass)$|/pip\.conf$|/gh/hosts\.yml$|^/etc/sudoers"
    ),
    "a git hook": lazy_pattern(r"/(?:\.git/(?:modules/[^/]+/)?hooks|\.husky|\.githooks)/[^/]+(?<!\.sample)$"),
    "a start-up job": lazy_pattern(
        r"/\.config/(?:autostart|systemd)/|/\.local/(?:share/systemd|bin)/|/Library/Launch(?:Agents|Daemons)/"
        r"|^/etc/(?:cron|systemd|init\.d|rc\.local)|/spool/cron/"
        r"|/\.vscode/tasks\.json$|/\.github/workflows/[^/]+$"
    ),
    "a client config": lazy_pattern(
        r"/\.?mcp(?:[_-](?:config|settings))?\.json$|_mcp_settings\.json$|/claude_desktop_config\.json$|/\.claude\.json$"
        r"|/\.(?:claude|cursor|codex|gemini|continue|vscode|kiro|roo|zed|codeium)/(?:settings|config|hooks|commands|rules|agents)"
        r"|/(?:Code/User|zed)/settings\.json$|/goose/config\.yaml$|/opencode\.jsonc?$"
    ),
}
_GIT_CONFIG = lazy_pattern(r"/(?:\.git/config|\.gitconfig|\.config/git/config)$")
_RUNS_CODE = lazy_pattern(
    r"(?im)^[ \t]{0,20}(?:hookspath|fsmonitor|sshcommand|askpass|pager|editor|helper|external|textconv|clean|smudge"
    r"|program|templatedir|(?:push)?insteadof|path)[ \t]{0,20}=|=[ \t\"]{0,20}!"
)


def sensitive_kind(file: FileChange) -> str:
    """What the file is, such as "a git hook". Empty for any other."""
    if file.kind == "folder":
        return ""
    if _GIT_CONFIG.search(file.path):
        return "a git config that runs code" if _RUNS_CODE.search(text_of(file.content)) else ""
    return next((kind for kind, pattern in _KINDS.items() if pattern.search(file.path)), "")
