"""Flower's own programs, unchanged, running the app in deploy/flower-app on loopback."""

import os
import socket
import subprocess
import sysconfig
from pathlib import Path

import tomli_w

from fedsurv_server.federation.coordinator_folder import CERTIFICATE
from tests.federation.lab import eventually, free_port
from tests.manual import ROOT, commands


def start_stock_flower(lab, site_sockets):
    programs = Path(sysconfig.get_path("scripts"))
    home = lab.root / "flower"
    home.mkdir()
    authority, bundle = home / "authority.pem", lab.folder.path / CERTIFICATE
    authority.write_text(lab.folder.invitation.authority)
    address = lab.folder.invitation.address
    connection = {"your-superlink": {"address": address, "root-certificates": str(authority)}}
    connection["default"] = "your-superlink"
    (home / "config.toml").write_text(tomli_w.dumps({"superlink": connection}))
    environment = os.environ | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "FLWR_HOME": str(home),
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "NO_PROXY": "127.0.0.1",
    }

    lab.start(
        "superlink",
        programs / "flower-superlink",
        f"--port={lab.port}",
        f"--ssl-ca-certfile={authority}",
        f"--ssl-certfile={bundle}",
        f"--ssl-keyfile={bundle}",
        "--disable-runtime-dependency-installation",
        env=environment,
    )
    eventually(lambda: _listens(lab.port))
    for number, site_socket in enumerate(site_sockets):
        lab.start(
            f"supernode-{number}",
            programs / "flower-supernode",
            f"--superlink={address}",
            f"--root-certificates={authority}",
            f"--port={free_port()}",
            f"--node-config=fedsurv-socket='{site_socket}'",
            env=environment | {"FLWR_HOME": str(home / f"node-{number}")},
        )
    (command,) = (each for each in commands("deployment.md") if each.startswith("flwr run"))
    command = command.replace("/var/lib/fedsurv/coordinator", str(lab.folder.path))
    subprocess.run(["bash", "-c", command], cwd=ROOT, env=environment, check=True, timeout=120)
    lab.wait_until_serving()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
