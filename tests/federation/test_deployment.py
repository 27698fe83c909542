"""The systemd units and the Kubernetes manifests."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from fedsurv_client.folder import SiteFolder
from fedsurv_common.errors import FedsurvError
from fedsurv_common.version import VERSION
from tests.federation.lab import FEDSURV, eventually

DEPLOY = Path(__file__).parents[2] / "deploy"
ROLES = ("site", "coordinator")
SECRETS = {
    "site": ("secret.key", "site.toml", "invitation.toml", "policy.toml"),
    "coordinator": ("invitation.toml", "sites.toml", "authority.pem", "server.pem"),
}


def manifests(role):
    return list(yaml.safe_load_all((DEPLOY / "kubernetes" / f"{role}.yml").read_text()))


def pod_of(role):
    return manifests(role)[-1]["spec"]["template"]["spec"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize("role", ROLES)
def test_a_unit_is_hardened(role):
    command = [
        "systemd-analyze",
        "security",
        "--offline=true",
        DEPLOY / "systemd" / f"fedsurv-{role}.service",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", done.stdout)[1]) < 3
    assert "ignoring" not in done.stderr.lower()


@pytest.mark.parametrize("role", ROLES)
def test_the_manifests_fit_the_schemas(role):
    for manifest in manifests(role):
        kubernetes_validate.validate(manifest, kubernetes_validate.utils.latest_version(), strict=True)
    pod = pod_of(role)
    assert {each["image"] for each in pod["initContainers"] + pod["containers"]} == {
        f"fedsurv-{role}:{VERSION}"
    }


def lay_out_volumes(role, source, root):
    """As the kubelet does under an fsGroup, and then the pod's own init container. Returns the folder."""
    secret = root / "etc" / "..data"
    secret.mkdir(parents=True)
    for name in SECRETS[role]:
        Path(shutil.copy(source / name, secret)).chmod(0o440)
        (secret.parent / name).symlink_to(f"..data/{name}")
    *shell, script = pod_of(role)["initContainers"][0]["command"]
    script = script.replace("/etc/fedsurv", str(secret.parent)).replace(
        "/var/lib/fedsurv", str(root / "state")
    )
    for _ in ("the first start", "a restart"):
        subprocess.run([*shell, script], check=True)
        subprocess.run(["chmod", "-R", "g+rwX", root / "state"], check=True)
    return root / "state" / role


def test_the_pods_commands_work_on_mounted_secrets_with_an_fs_group(lab):
    (cohort := lab.root / "cohort.toml").touch()
    sources = {"site": lab.new_site("north", cohort=cohort).path, "coordinator": lab.folder.path}
    folders = {role: lay_out_volumes(role, sources[role], lab.root / f"pod-{role}") for role in ROLES}
    with pytest.raises(FedsurvError, match="FEDSURV_TRUSTED_GROUP"):
        SiteFolder.open(folders["site"])

    (variable,) = pod_of("site")["containers"][0]["env"]
    assert variable["value"] == str(pod_of("site")["securityContext"]["fsGroup"])
    environment = os.environ | {f"FEDSURV_{role.upper()}": str(folder) for role, folder in folders.items()}
    environment[variable["name"]] = str((folders["site"] / "secret.key").stat().st_gid)
    containers = [pod_of(role)["containers"][0] for role in ROLES]
    for container in containers:
        lab.start(container["name"], *FEDSURV, *container["args"], env=environment)
    eventually((folders["site"] / "last-contact").exists)
    for container in containers:
        for probe in (container["livenessProbe"], container["readinessProbe"]):
            if "exec" in probe:
                lab.run(*probe["exec"]["command"][1:], env=environment)
