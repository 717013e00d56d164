"""cxrcap export"""

from argparse import Namespace

from ..service.context import command_context
from ..service.export import export
from ..settings import Settings
from ..store.studies import full_id
from ..support.files import write_whole
from .console import say


def run(options: Namespace, settings: Settings) -> int:
    context = command_context(settings)
    for uid in [full_id(context.store, start) for start in options.studies]:
        for form in options.formats or ["pdf"]:
            for file in export(context, uid, form, options.revision):
                options.out.mkdir(parents=True, exist_ok=True)
                write_whole(options.out / file.name, file.content)
                say(str(options.out / file.name))
    return 0
