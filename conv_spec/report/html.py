"""Reports as single pages that need no script, no other file and no network."""

from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from conv_spec.campaign.results import Report
from conv_spec.report import html_check, text
from conv_spec.report.html_images import HUES, Scale

_TEMPLATES = Environment(
    loader=PackageLoader("conv_spec.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@np.errstate(all="ignore")  # Findings hold NaN and infinities on purpose.
def check_html(report: Report) -> str:
    """The page for a report of `check`, `replay` or `merge`."""
    return _page(
        "check.html.jinja",
        status=("pass", "fail", "inconclusive")[report.exit_status],
        verdict=text.verdict_line(report),
        subject=text.title(report),
        report=report,
        text=text,
        cards=html_check.cards(report),
    )


def _page(template: str, **context: Any) -> str:
    palettes = {hue: Scale(hue, 1).palette() for hue in HUES}
    page = _TEMPLATES.get_template(template).render(palettes=palettes, **context)
    return page.encode(errors="replace").decode()  # A file's name need not be valid Unicode.
