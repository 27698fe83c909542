import stat

import pytest

from fedsurv_client.folder import SECRET, SiteFolder, SiteSettings
from fedsurv_common.enrolment import Application, Invitation
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import SiteKeys
from fedsurv_server.federation import certificates
from fedsurv_server.federation.coordinator_folder import CERTIFICATE, CoordinatorFolder


def application(lab, name, *cohorts, keys=None):
    keys = keys or SiteKeys()
    return Application.of(keys, keys.card(name, cohorts), lab.folder.invitation)


def test_secrets_are_their_owners_alone_and_in_no_file_that_travels(lab):
    site = lab.new_site("north")
    secret_files = [site.path / SECRET, *lab.folder.path.glob("*.pem")]
    assert [stat.S_IMODE(path.stat().st_mode) for path in secret_files] == [0o600] * 3
    assert {stat.S_IMODE(path.stat().st_mode) for path in (site.path, lab.folder.path)} == {0o700}
    travelling = lab.folder.invitation.to_toml() + site.application.to_toml()
    assert "PRIVATE" not in travelling and site.keys.secret.hex() not in travelling

    (site.path / SECRET).chmod(0o644)
    with pytest.raises(FedsurvError, match="Other users can read"):
        SiteFolder.open(site.path)


def test_init_never_replaces_keys(lab):
    site = lab.new_site("north")
    with pytest.raises(FedsurvError, match="already holds a site"):
        lab.new_site("north")
    with pytest.raises(FedsurvError, match="already in use"):
        CoordinatorFolder.create(lab.folder.path, "Again", "localhost:1")
    assert SiteFolder.open(site.path).keys == site.keys


def test_an_application_survives_mail_but_no_edit(lab, tmp_path):
    original = application(lab, 'Hôpital "Nord"', "a", "b")
    path = tmp_path / "application.toml"
    path.write_text(original.to_toml(), encoding="utf-8", newline="\r\n")
    assert Application.load(path).fingerprint == original.fingerprint

    path.write_text(original.to_toml().replace('"b"', '"c"'), encoding="utf-8")
    with pytest.raises(FedsurvError, match="changed after the site signed it"):
        Application.load(path)
    swapped = original.model_copy(update={"node_key": application(lab, "other", "c").node_key})
    assert swapped.fingerprint != original.fingerprint


def test_names_of_sites_and_cohorts_are_unique(lab):
    keys = SiteKeys()
    lab.folder.admit(application(lab, "North", "a", keys=keys))
    with pytest.raises(FedsurvError, match="North is already admitted"):
        lab.folder.admit(application(lab, "north", "b"))
    with pytest.raises(FedsurvError, match="North already offers a cohort named a"):
        lab.folder.admit(application(lab, "South", "b", "a"))
    lab.folder.admit(application(lab, "North", "a", "b", keys=keys))
    assert [site.card.cohorts for site in lab.folder.sites()] == [("a", "b")]
    with pytest.raises(FedsurvError, match="No site is named 'South'"):
        lab.folder.remove("South")


def test_an_answer_to_a_forged_invitation_is_refused(lab, tmp_path):
    forged = CoordinatorFolder.create(tmp_path / "forged", "Lab", lab.folder.invitation.address)
    with pytest.raises(FedsurvError, match="another invitation"):
        lab.new_site("north", invitation=forged.invitation)


@pytest.mark.parametrize(
    "address", ["host", "host:0", "host:99999", "https://host:443", "a@b:1", "h:1/x", ":1", "0.0.0.0:1"]
)
def test_an_address_is_a_host_and_a_port(address):
    with pytest.raises(FedsurvError, match="host and a port"):
        Invitation.parse({"coordinator": "Lab", "address": address}, "test")


def test_a_name_cannot_steer_a_terminal():
    with pytest.raises(FedsurvError, match="printable"):
        SiteSettings.parse({"name": "north\x1b[2J", "cohorts": {"a": "a"}}, "test")


@pytest.mark.parametrize("address", ["fedsurv.example.org:443", "192.0.2.1:8443", "[2001:db8::1]:443"])
def test_its_own_authority_renews_under_the_same_invitation(tmp_path, address):
    folder = CoordinatorFolder.create(tmp_path, "Lab", address)
    before = (tmp_path / CERTIFICATE).read_bytes()
    folder.renew()
    assert (tmp_path / CERTIFICATE).read_bytes() != before
    assert CoordinatorFolder.open(tmp_path).invitation == folder.invitation


def test_an_existing_certificate_is_taken_only_if_sites_would_accept_it(tmp_path):
    authority, host = certificates.new_authority(), "fedsurv.example.org"
    good = certificates.issue(authority, host)
    with pytest.raises(FedsurvError, match="Sites would refuse"):
        CoordinatorFolder.create(tmp_path, "Lab", f"{host}:443", good)
    folder = CoordinatorFolder.create(tmp_path, "Lab", f"{host}:443", good, authority)
    assert "PRIVATE" not in folder.invitation.authority

    for bad, message in [
        (certificates.issue(authority, "other.example.org"), "mismatch"),
        (certificates.issue(authority, host, days=-0.5), "expired"),
        (certificates.issue(certificates.new_authority(), host), "Sites would refuse"),
        (certificates.public_part(good).encode(), "belong together"),
        (None, "another authority"),
    ]:
        with pytest.raises(FedsurvError, match=message):
            folder.renew(bad)
    assert (tmp_path / CERTIFICATE).read_bytes() == good
