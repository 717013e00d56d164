"""train check-device"""

from argparse import Namespace
from typing import Any

from cxrcap.models.checkpoint import shipped_model
from cxrcap.models.device import choose_device
from cxrcap.settings import Settings

from ..devices import check_device, describe
from . import MISMATCH


def run(options: Namespace, settings: Settings) -> dict[str, Any]:
    device = choose_device(settings.device)
    found = check_device(options.model or shipped_model(), device, options.films)
    verdict = {MISMATCH: "; ".join(found.mismatches)} if found.mismatches else {}
    return describe(device) | {"agrees": not verdict} | verdict | found.tables()
