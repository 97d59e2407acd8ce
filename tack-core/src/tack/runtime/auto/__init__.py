"""The device "auto", which puts each call on host arrays where it should finish first.

    costs     what a call would take on a device, by a model
    history   what calls of about that size did take
    gpus      which GPU there is, looked for only once it may be worth the wait
    chooser   the choice, for any job: a kernel's variant or a graph's plan
    steering  a kernel's calls as such jobs

Nothing imports this package until "auto" is asked for.
"""

from tack.runtime.auto.chooser import Chooser
from tack.runtime.auto.costs import Work
from tack.runtime.auto.gpus import Automatic, automatic_device

__all__ = ["Automatic", "Chooser", "Work", "automatic_device"]
