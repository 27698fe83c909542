"""The coordinator's end of a federation.

    study ─ link ─ Unix socket ─ switchboard ─ mailboxes ─ gateway and SuperLink ─ TLS ─ sites

`fedsurv coordinator serve` runs all from the switchboard on. A study is a process of its own and
keeps every request until it has the reply, so either can be killed without the other losing anything.
"""

from fedsurv_common.flower import keep_flower_offline
from fedsurv_server.federation.link import connect

__all__ = ["connect"]

keep_flower_offline()
