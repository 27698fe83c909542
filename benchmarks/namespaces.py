"""Test hosts in network namespaces, joined by a bridge that has no way out. Needs root.

Debian's iproute2 and nftables make the hosts and their firewalls; vde-switch and vde-wirefilter add delay.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.federation.lab import eventually

PROGRAMS = ("ip", "nft", "vde_switch", "wirefilter", "tinyproxy", "tc")


def are_available(part: str) -> bool:
    if os.geteuid() or not all(map(shutil.which, PROGRAMS)):
        print(f"\nSkipped `{part}`: it needs root, and {', '.join(PROGRAMS)}.")
        return False
    return True


class Network:
    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self.addresses: dict[str, str] = {}
        self._add_namespace("switch")
        self._add_bridge("lan")

    def inside(self, host: str) -> list[str]:
        """The prefix that runs a command on a host."""
        return ["ip", "netns", "exec", _namespace(host)]

    def add_host(self, host: str) -> str:
        address = self.addresses[host] = f"10.77.0.{len(self.addresses) + 1}"
        self._add_namespace(host)
        _ip("switch", f"link add {host} type veth peer name eth0 netns {_namespace(host)}")
        _ip("switch", f"link set {host} master lan up")
        _ip(host, f"address add {address}/24 dev eth0")
        _ip(host, "link set eth0 up")
        return address

    def allow_only(self, host: str, peer: str, port: int) -> None:
        """Nothing comes in, and nothing goes out but TCP to one port."""
        address = self.addresses[peer]
        self._nft(
            host,
            f"""table inet firewall {{
                chain out {{
                    type filter hook output priority 0; policy drop
                    ip daddr {address} tcp dport {port} accept
                }}
                chain in {{
                    type filter hook input priority 0; policy drop
                    ip saddr {address} tcp sport {port} tcp flags & (syn | ack) != syn accept
                }}
            }}""",
        )

    @contextmanager
    def losing(self, hosts: tuple[str, str], percent: int) -> Iterator[None]:
        """Drop a share of the packets between two hosts. On arrival, so that the sender cannot tell."""
        for host, peer in (hosts, hosts[::-1]):
            self._nft(
                host,
                f"""table inet fault {{
                    chain in {{
                        type filter hook input priority -1
                        ip saddr {self.addresses[peer]} numgen random mod 100 <= {percent - 1} drop
                    }}
                }}""",
            )
        try:
            yield
        finally:
            for host in hosts:
                self._nft(host, "delete table inet fault")

    def throttle(self, host: str, bytes_per_second: int, *, both_ways: bool = False) -> None:
        """Limit what a host sends, and perhaps what it receives, behind a buffer of two seconds."""
        for sender, device in [(host, "eth0"), *([("switch", host)] if both_ways else [])]:
            shape = f"qdisc add dev {device} root tbf rate {bytes_per_second}bps burst 4kb latency 2s"
            subprocess.run([*self.inside(sender), "tc", *shape.split()], check=True)

    def delay(self, host: str, milliseconds: int, scratch: Path) -> None:
        """Hold back each packet to and from a host."""
        self._add_bridge("near")
        for tap, bridge in (("tap-near", "near"), ("tap-far", "lan")):
            _ip("switch", f"tuntap add {tap} mode tap")
            _ip("switch", f"link set {tap} master {bridge} up")
        _ip("switch", f"link set {host} master near")
        hub = scratch / "hub"
        self._keep_running("vde_switch", "--hub", "--tap", "tap-near", "--sock", str(hub))
        eventually((hub / "ctl").exists)
        self._keep_running("wirefilter", "-v", f"{hub}:tap://tap-far", "-d", str(milliseconds))

    def _keep_running(self, *command: str) -> None:
        # Both programs read commands from their input, and stop at its end.
        process = subprocess.Popen(
            [*self.inside("switch"), *command], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)

    def _add_namespace(self, host: str) -> None:
        subprocess.run(["ip", "netns", "add", _namespace(host)], check=True)
        self._cleanup.callback(subprocess.run, ["ip", "netns", "delete", _namespace(host)])

    def _add_bridge(self, name: str) -> None:
        _ip("switch", f"link add {name} type bridge")
        _ip("switch", f"link set {name} up")

    def _nft(self, host: str, rules: str) -> None:
        subprocess.run([*self.inside(host), "nft", "-f", "-"], input=rules, text=True, check=True)


def _namespace(host: str) -> str:
    return f"fedsurv-{os.getpid()}-{host}"


def _ip(host: str, command: str) -> None:
    subprocess.run(["ip", "-n", _namespace(host), *command.split()], check=True)
