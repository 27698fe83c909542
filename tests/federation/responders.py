"""Stand-ins for a site's gatekeeper. As a script, runs the site in a folder with one."""

import logging
import os
import signal
import sys
import time
from pathlib import Path

from fedsurv_client.folder import SiteFolder


def obedient(site):
    """Answers with its name and the request, after doing what the request's first word says."""

    def respond(request):
        order, _, argument = request.partition(b" ")
        first_time = not (mark := site.path / f"did-{order[:8].hex()}").exists()
        if order == b"sleep":
            time.sleep(float(argument))
        if order == b"pid":
            return b"%d %d" % (os.getpid(), os.getppid())
        if order == b"raise":
            raise RuntimeError("patient 17 is confidential")
        if order in (b"die", b"full") and first_time:
            mark.touch()
            if order == b"full":
                raise OSError(28, "No space left on device")
            os.kill(os.getpid(), signal.SIGKILL)
        return site.name.encode() + b":" + request

    return respond


if __name__ == "__main__":
    logging.basicConfig()
    folder = SiteFolder.open(Path(sys.argv[1]))
    if len(sys.argv) > 2:
        from fedsurv_client.node.relay import serve_relay

        serve_relay(folder, obedient(folder), Path(sys.argv[2]))
    else:
        from fedsurv_client.node.dialling import run_node

        run_node(folder, obedient(folder))
