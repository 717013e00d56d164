"""`arguments` declares the commands. Each other module runs some, and is imported only then."""

from typing import Any

Result = str | dict[str, Any]  # what to print: a message, or figures

MISMATCH = "mismatches"  # figures with this key end in exit status 1
UNFINISHED = 75  # EX_TEMPFAIL of sysexits.h, which asks to be run again
