"""The switches and counters that every kernel in the process shares."""

from __future__ import annotations

import os


def is_on(variable: str) -> bool:
    """Read an environment variable as a switch."""
    return os.environ.get(variable, "").strip().lower() not in ("", "0", "false", "no", "off")


class Settings:
    """What a warm call reads besides its arguments and its device."""

    def __init__(self) -> None:
        self.debug = is_on("TACK_DEBUG")


class Counters:
    """How calls found their variants."""

    __slots__ = ("compiled", "disk_hit", "variant_hit")

    def __init__(self) -> None:
        self.compiled = self.disk_hit = self.variant_hit = 0


settings = Settings()
counters = Counters()


def set_debug(enabled: bool) -> None:
    """Turn debug mode on or off for later calls. It checks every access, `assert` and integer division."""
    settings.debug = bool(enabled)


def get_debug() -> bool:
    """Tell whether debug mode is on."""
    return settings.debug
