"""`site review` and `site audit` as pages that a data-protection officer can read, print and file."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import jinja2

from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy.audit_summary import AuditSummary
from fedsurv_common.escaping import on_one_line
from fedsurv_common.questions import KINDS
from fedsurv_common.version import VERSION


def review_page(site: SiteFolder, reviews: Mapping[str, Mapping[str, Sequence[str]]]) -> str:
    """`reviews` holds each study's headings and points, by its hash."""
    return _render("review.html", site, reviews=reviews)


def audit_page(site: SiteFolder, summary: AuditSummary) -> str:
    releases = {name: kind.release for name, kind in KINDS.items()}
    return _render("audit.html", site, summary=summary, releases=releases)


def _render(template: str, site: SiteFolder, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True, finalize=_visible
    )
    environment.filters["moment"] = lambda time: f"{datetime.fromisoformat(time):%Y-%m-%d %H:%M}"
    environment.filters["count"] = "{:,}".format
    now = datetime.now(UTC).isoformat()
    return environment.get_template(template).render(site=site, now=now, version=VERSION, **values)


def _visible(value: object) -> object:
    """An invisible character from the coordinator could reverse or hide the words around it."""
    if not isinstance(value, str) or value.isprintable():
        return value
    return on_one_line(value)
