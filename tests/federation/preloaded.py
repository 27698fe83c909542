"""What the fork server loads once, so that no site or coordinator of a test loads it again."""

import gc
import importlib

from fedsurv_client.warm_up import warm_up

for module in (
    "fedsurv.checking",
    "fedsurv.cli",
    "fedsurv.studies",
    "fedsurv_client.node.dialling",
    "fedsurv_client.node.doctor",
    "fedsurv_client.node.health",
    "fedsurv_client.pages",
    "fedsurv_client.privacy.review",
    "fedsurv_client.privacy.gatekeeper",
    "fedsurv_server.federation.service",
    "tests.federation.forking",
):
    importlib.import_module(module)
warm_up()
gc.freeze()
