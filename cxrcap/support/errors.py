"""Which errors' messages may be shown and logged."""


class SafeMessageError(Exception):
    """Its message was written for the user, and quotes no private data."""
