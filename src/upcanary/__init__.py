"""Tells you whether you can upgrade an MCP server. `compare` and `replay` do so from Python."""

__version__ = "0.2.0"
__all__ = ["Finding", "Report", "compare", "replay"]

TYPE_CHECKING = False  # the recorder starts without `typing`
if TYPE_CHECKING:
    from upcanary.api import Finding, Report, compare, replay
else:

    def __getattr__(name: str) -> object:
        """The API is loaded at its first use, so that the recorder does not pay for it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from upcanary import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
