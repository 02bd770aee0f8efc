"""One call's effects as plain text, for a private diff."""

from upcanary.judge.effects.decoding import text_of
from upcanary.judge.effects.fields import fields_of
from upcanary.model.effects import Effects


def effect_lines(effects: Effects) -> list[str]:
    """With all their values, so never for a report. Requests keep their order, and all else is sorted."""
    lines = []
    for request in effects.requests:
        lines.append(f"{request.method} {request.scheme}://{request.host}{request.path.partition('?')[0]}")
        for place, value in sorted(fields_of(request)[1:], key=lambda field: field[0]):
            first, *rest = value.splitlines() or [""]
            lines += [f"  {' '.join(filter(None, (place.part, '.'.join(place.keys))))}: {first}", *_indented(rest)]
    for file in sorted(effects.files, key=lambda file: file.path):
        lines.append(f"{file.kind} {file.path}" + (f" (mode {file.mode & 0o7777:o})" if file.mode else ""))
        is_binary = b"\0" in file.content
        lines += _indented([f"(binary, {file.digest[:16]})"] if is_binary else text_of(file.content).splitlines())
    lines += (f"contacts {host}" for host in sorted(effects.hosts))
    lines += (f"runs {' '.join(program)}" for program in sorted(effects.programs))
    return lines + [f"reads {file}" for file in sorted(effects.decoys_read)]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
