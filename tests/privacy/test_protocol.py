"""Keeps the .proto file, the code made from it and the data-protection officer's page in step."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from fedsurv_client.compute.participant import Participant
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.plan import Plan
from fedsurv_common.questions import KINDS
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb

ROOT = Path(__file__).parents[2]
MESSAGES = pb.DESCRIPTOR.message_types_by_name


def table(heading):
    """The rows of the first table under this heading, by the name in their first cell."""
    section = (
        (ROOT / "docs/privacy.md").read_text(encoding="utf-8").split(f"## {heading}\n")[1].split("\n#")[0]
    )
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"(?m)^\| `.*", section)]
    return {row[0].strip("`"): row[1:] for row in rows}


def within(message):
    parts = (field.message_type for field in message.fields if field.message_type)
    return {message.name}.union(*map(within, parts))


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    out = tmp_path_factory.mktemp("compiled")
    outputs = [f"--python_out={out}", f"--pyi_out={out}"]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-Iproto"]
    subprocess.run([*protoc, *outputs, "fedsurv.proto"], cwd=ROOT, check=True)
    return out


def test_the_generated_code_is_current(compiled):
    """By what it declares, since its text changes with the compiler's version."""
    code = "import fedsurv_pb2; print(fedsurv_pb2.DESCRIPTOR.serialized_pb.hex())"
    fresh = subprocess.check_output([sys.executable, "-c", code], cwd=compiled, text=True)
    assert bytes.fromhex(fresh) == pb.DESCRIPTOR.serialized_pb
    slots = (
        re.findall(r"__slots__ = \(.+\)", path.read_text())
        for path in (compiled / "fedsurv_pb2.pyi", Path(pb.__file__).with_suffix(".pyi"))
    )
    assert next(slots) == next(slots)


def test_every_message_field_and_value_has_a_comment():
    lines = [line.strip() for line in (ROOT / "proto/fedsurv.proto").read_text(encoding="utf-8").splitlines()]
    declared = [n for n, line in enumerate(lines) if re.match(r"(message|enum|oneof) |[^/]+= \d+", line)]
    assert len(declared) > sum(len(message.fields) for message in MESSAGES.values())
    assert [lines[n] for n in declared if not lines[n - 1].startswith("// ")] == []


def test_the_page_lists_every_message_with_its_sender_and_fields():
    senders = dict.fromkeys(within(MESSAGES["Request"]), "Coordinator")
    senders |= dict.fromkeys(within(MESSAGES["Reply"]), "Site")
    listed = {name: (row[0], re.findall(r"`(\w+)`", row[1])) for name, row in table("Every message").items()}
    assert listed == {name: (senders[name], list(each.fields_by_name)) for name, each in MESSAGES.items()}


def test_the_page_lists_every_key_of_the_policy_with_its_default():
    defaults = Policy().model_dump(exclude={"format"})
    listed = {key: row[0] for key, row in table("The policy").items()}
    assert listed == {key: str(value).lower() for key, value in defaults.items()}


def test_every_kind_of_question_has_a_record_with_a_consent_sentence_and_an_answer():
    study = Study(task="validate", plan=Plan(), cohorts=("a", "b"))
    assert list(KINDS) and set(KINDS) == {
        field.name for field in MESSAGES["Question"].oneofs_by_name["kind"].fields
    }
    for kind in KINDS.values():
        assert re.fullmatch(r"[A-Z].{20,}\.", kind.consent(study))
        assert hasattr(Participant, kind.name) == (kind.studies != "private")


def test_the_page_lists_what_each_kind_of_question_releases():
    assert table("What leaves a site") == {
        name: [kind.release, kind.mechanism.value] for name, kind in KINDS.items()
    }
