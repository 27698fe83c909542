"""One record for each kind of question that a site can be asked."""

from fedsurv_common.questions import clinical, evaluation, introduction, level_votes, private, screen_and_fit
from fedsurv_common.questions.kind import Kind
from fedsurv_common.refusals import Refused
from fedsurv_common.wire import fedsurv_pb2 as pb

KINDS: dict[str, Kind] = {
    kind.name: kind
    for module in (introduction, screen_and_fit, level_votes, evaluation, clinical, private)
    for kind in module.KINDS
}


def kind_of(question: pb.Question) -> Kind:
    if (name := question.WhichOneof("kind")) not in KINDS:
        raise Refused(pb.MALFORMED, "a question of an unknown kind")
    return KINDS[str(name)]
