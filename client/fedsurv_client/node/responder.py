"""What a site does with a request, by whichever route it came."""

from collections.abc import Callable

from google.protobuf.message import DecodeError

from fedsurv_client.folder import SiteFolder
from fedsurv_client.node.study_events import StudyEvents
from fedsurv_client.privacy.continuity import Continuity, mark_as_original_if_new
from fedsurv_client.received import keep_result
from fedsurv_common.wire import fedsurv_pb2 as pb

Respond = Callable[[bytes], bytes]


class Responder:
    """Each method raises OSError if the site's records cannot be kept or trusted. Nothing may leave then."""

    def __init__(self, site: SiteFolder, gatekeeper: Respond) -> None:
        self._site = site
        self._gatekeeper = gatekeeper
        self._continuity = Continuity(site)
        self._events = StudyEvents(site)
        mark_as_original_if_new(site.path)

    def check(self, bookmark: str) -> None:
        """Check the site's records against each other, and against the coordinator's last `bookmark`."""
        self._continuity.check(bookmark)
        self._events.tell(self._continuity.take_news())

    def respond(self, message: bytes, bookmark: str) -> tuple[bytes, str]:
        """The reply, and the bookmark that goes with it."""
        self.check(bookmark)
        try:
            request = pb.Request.FromString(message)
        except DecodeError:
            request = pb.Request()  # The gatekeeper refuses it, and records that.
        reply = (
            keep_result(self._site, request, message)
            if request.HasField("result")
            else self._gatekeeper(message)
        )
        self._continuity.read_on()
        self._events.tell(self._continuity.take_news())
        return reply, self._continuity.bookmark() if self._continuity.entries else ""
