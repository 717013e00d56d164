"""python -m train"""

import importlib
import json
import sys
from collections.abc import Sequence

from cxrcap.errors import CxrcapError
from cxrcap.models.device import use_device
from cxrcap.settings import Settings
from cxrcap.support.time_limit import OutOfTime, time_limit

from .cluster import accelerator
from .commands import MISMATCH, UNFINISHED, Result
from .commands.arguments import parse
from .metrics.tables import as_markdown


def main(argv: Sequence[str] | None = None) -> int:
    options = parse(sys.argv[1:] if argv is None else argv)
    try:
        with time_limit(getattr(options, "minutes", None)):
            settings = Settings.from_environment(options)
            if "CXRCAP_DEVICE" in options:
                use_device(settings.device)
            command = importlib.import_module(f".commands.{options.module}", __package__)
            result = command.run(options, settings)
            accelerator().print(_as_text(result, getattr(options, "json", False)))
    except OutOfTime as stop:
        accelerator().print(f"{stop} Run the same command again to go on.", flush=True)
        accelerator().wait_for_everyone()  # a launcher ends the others as soon as one exits
        return UNFINISHED
    except (CxrcapError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return int(isinstance(result, dict) and MISMATCH in result)


def _as_text(result: Result, as_json: bool) -> str:
    if isinstance(result, str):
        return result
    return json.dumps(result) if as_json else as_markdown(result)


if __name__ == "__main__":
    sys.exit(main())
