"""A cache for pure functions of JSON, which `functools` cannot hash."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from upcanary.support import codec, limits

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_MOST_BYTES = 2 * limits.MIB  # of arguments


def cached_by_content(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Callers share the results, so neither those nor the arguments may be changed. A full cache starts afresh."""
    results: dict[bytes, _Result] = {}
    size = 0

    @wraps(function, updated=())
    def cached(*arguments: _Parameters.args, **options: _Parameters.kwargs) -> _Result:
        nonlocal size
        key = codec.dumps([arguments, options])
        try:
            return results[key]
        except KeyError:
            pass
        result = function(*arguments, **options)
        if size > _MOST_BYTES:
            results.clear()
            size = 0
        results[key], size = result, size + len(key)
        return result

    return cached
