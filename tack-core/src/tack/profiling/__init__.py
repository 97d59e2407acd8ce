"""`with tack.profile() as p:` records where the time goes: compiling, copying, or running on a device."""

from tack.profiling.events import Event, Row
from tack.profiling.recording import Profile, profile

__all__ = ["Event", "Profile", "Row", "profile"]
