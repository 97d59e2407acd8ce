"""What a backend's hooks promise, beyond right answers."""

import tack
from tack.conformance.cache_target import check_cache_target
from tack.conformance.case import PLAIN_MODE
from tack.conformance.trials import script


@script(modes=PLAIN_MODE)
def the_cache_target_covers_every_option():
    check_cache_target(tack.get_default_device().target)
