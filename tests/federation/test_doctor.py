import socket
import time

import pytest

from fedsurv_client.folder import SETTINGS, SiteFolder
from fedsurv_client.node import doctor
from fedsurv_client.node.proxies import system_proxy
from fedsurv_client.node.route import Route
from fedsurv_common.enrolment import Invitation
from fedsurv_server.federation import certificates
from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
from tests.federation.proxy import CREDENTIALS, proxy_to


def network_trouble(site):
    """The findings that are not fine, apart from the cohort, which these sites lack."""
    return {
        finding.subject: finding.text
        for finding in doctor.examine(site)
        if finding.verdict in ("FAILED", "warning") and not finding.subject.startswith("cohort")
    }


def assert_only(site, subject, advice):
    trouble = network_trouble(site)
    assert list(trouble) == [subject]
    assert advice in trouble[subject]


def test_a_missing_cohort_fails_but_the_network_is_still_tried(live):
    verdicts = {finding.subject: finding.verdict for finding in doctor.examine(live.new_site("empty"))}
    assert verdicts.pop("cohort empty") == "FAILED"
    assert set(verdicts.values()) == {"ok"}
    assert {"name resolution", "proxy", "TLS", "clock", "admission", "versions"} < verdicts.keys()


def test_no_coordinator(lab):
    assert_only(lab.new_site("north"), "connection", "coordinator serve")


def test_a_name_that_does_not_resolve(lab, monkeypatch):
    def unknown(*_):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert_only(lab.new_site("north"), "name resolution", "DNS")


def test_a_wrong_authority_and_the_extra_one_that_mends_it(live, tmp_path):
    other = CoordinatorFolder.create(tmp_path, "Lab", live.folder.invitation.address).invitation
    assert_only(live.new_site("inspected", admit=False, invitation=other), "TLS", "extra_authority")
    (extra := tmp_path / "extra.pem").write_text(live.folder.invitation.authority)
    site = live.new_site("trusting", admit=False, invitation=other, extra_authority=extra)
    assert_only(site, "admission", "coordinator admit")


def test_changed_cohorts_need_a_new_admission(live):
    path = live.new_site("growing").path
    with (path / SETTINGS).open("a") as settings:
        settings.write('another = "another"\n')
    site = SiteFolder.open(path)
    assert_only(site, "admission", "site apply")
    live.folder.admit(site.application)
    assert not network_trouble(site)


@pytest.mark.parametrize(("seconds", "advice"), [(60, "ahead of"), (-6000, "behind")])
def test_a_wrong_clock_is_told_but_stops_nothing(live, monkeypatch, seconds, advice):
    site = live.new_site(f"clock{seconds}")
    true_time = time.time
    monkeypatch.setattr(time, "time", lambda: true_time() + seconds)
    assert_only(site, "clock", advice)
    assert {each.subject: each.verdict for each in doctor.examine(site)}["admission"] == "ok"


@pytest.mark.parametrize(("version", "older"), [("0.0.9", "this site"), ("10.0.0", "the coordinator")])
def test_the_older_side_is_told_to_upgrade(live, monkeypatch, version, older):
    monkeypatch.setattr(doctor, "VERSION", version)
    assert_only(live.new_site(f"version {version}"), "versions", f"Upgrade {older}.")


def test_a_proxy_with_a_password(live):
    with proxy_to(live.port) as (port, asked):
        assert_only(live.new_site("no password", proxy=f"http://127.0.0.1:{port}"), "proxy", "407")
        site = live.new_site("proxied", proxy=f"http://{CREDENTIALS}@127.0.0.1:{port}")
        assert not network_trouble(site)
    assert asked == [live.folder.invitation.address]
    assert_only(site, "proxy", "host and port")
    assert "secret" not in str(network_trouble(site))


def test_a_proxy_that_speaks_tls_under_a_private_authority(live, tmp_path):
    authority = certificates.new_authority()
    (bundle := tmp_path / "proxy.pem").write_bytes(certificates.issue(authority, "127.0.0.1"))
    (extra := tmp_path / "extra.pem").write_text(certificates.public_part(authority))
    with proxy_to(live.port, certificates.server_context(bundle)) as (port, asked):
        site = live.new_site(
            "tls proxy", proxy=f"https://{CREDENTIALS}@127.0.0.1:{port}", extra_authority=extra
        )
        assert not network_trouble(site)
    assert asked == [live.folder.invitation.address]


def test_the_environments_proxy_serves_unless_it_is_excluded(lab, monkeypatch):
    far = Invitation(coordinator="Lab", address="fedsurv.example.org:443")
    remote, local = lab.new_site("remote", admit=False, invitation=far), lab.new_site("local")
    monkeypatch.setenv("https_proxy", "proxy.example.org:3128")
    monkeypatch.setenv("no_proxy", "elsewhere.example.org")
    assert Route.load(remote.path).proxy == "http://proxy.example.org:3128"
    assert Route.load(local.path).proxy is None
    monkeypatch.setenv("no_proxy", ".example.org")
    assert Route.load(remote.path).proxy is None


@pytest.mark.parametrize(
    ("no_proxy", "address", "direct"),
    [
        ("192.0.2.0/24", "192.0.2.7:443", True),
        ("192.0.2.0/24", "198.51.100.7:443", False),
        ("192.0.2.0/24", "fedsurv.example.org:443", False),
        ("192.0.*", "192.0.2.7:443", True),
        ("2.7", "192.0.2.7:443", False),
        ("*", "[2001:db8::1]:443", True),
        ("other.example, *.Example.org", "fedsurv.example.org:443", True),
        ("fed*.example.org", "fedsurv.example.org:443", True),
        ("*.example.org", "notexample.org:443", False),
        ("example.org:443", "fedsurv.example.org:443", True),
        ("example.org:8443", "fedsurv.example.org:443", False),
        ("2001:db8::1", "[2001:db8:0::1]:443", True),
        ("[2001:db8::1]", "[2001:db8::1]:443", True),
        ("[2001:db8::1]:443", "[2001:db8::1]:443", True),
        ("2001:db8::/32", "[2001:db8::1]:443", True),
        ("2001:db8::2", "[2001:db8::1]:443", False),
        ("", "fedsurv.example.org:443", False),
    ],
)
def test_no_proxy_as_people_write_it(monkeypatch, no_proxy, address, direct):
    monkeypatch.setenv("https_proxy", "http://proxy.example.org:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert (system_proxy(address) is None) == direct
