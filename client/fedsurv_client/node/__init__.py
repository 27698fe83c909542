"""A site on the network.

    coordinator ─ TLS ─ fleet ─ dialling ───┬ responder ─ the gatekeeper, in privacy/
    a stock SuperNode ─ Unix socket ─ relay ┘

`fedsurv site run` takes the first route and `site serve` the second. `site doctor` is in doctor.py, and
`site status` in health.py.
"""

from fedsurv_common.flower import keep_flower_offline

keep_flower_offline()
