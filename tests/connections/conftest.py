from ..pinned import chest_draft, engine

__all__ = ["chest_draft", "engine"]
