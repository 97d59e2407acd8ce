"""The switches and counters that every kernel in the process shares."""

from __future__ import annotations

import os
from dataclasses import dataclass


def is_on(variable: str) -> bool:
    """Read an environment variable as a switch."""
    return os.environ.get(variable, "").strip().lower() not in ("", "0", "false", "no", "off")


@dataclass(slots=True)
class Settings:
    """What a warm call reads besides its arguments and its device."""

    debug: bool


@dataclass(slots=True)
class Counters:
    """How calls found their variants."""

    compiled: int = 0
    disk_hit: int = 0
    variant_hit: int = 0


settings = Settings(debug=is_on("TACK_DEBUG"))
counters = Counters()


def set_debug(enabled: bool) -> None:
    """Turn debug mode on or off for later calls. It checks every access, `assert` and integer division."""
    settings.debug = bool(enabled)


def get_debug() -> bool:
    """Tell whether debug mode is on."""
    return settings.debug
