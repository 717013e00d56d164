"""Checking, backing up and restoring a store with its tuned model. Each returns the faults."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from ..settings import promoted_model
from ..store import backup
from ..store.database import Store
from ..store.integrity import faults_of


def check(store: Store) -> list[str]:
    return [*faults_of(store), *_faults_of_model(store.home)]


def back_up(store: Store, folder: Path, by: str) -> list[str]:
    return backup.back_up(store, folder, by) + _faults_of_model(folder)


def restore(folder: Path, home: Path, database: str, by: str) -> list[str]:
    return backup.restore(folder, home, database, by) + _faults_of_model(home)


def _faults_of_model(home: Path) -> list[str]:
    model = promoted_model(home)
    weights = model.glob("*.safetensors") if model else ()
    return [f"{path.relative_to(home)} is damaged." for path in weights if _is_cut_short(path)]


def _is_cut_short(weights: Path) -> bool:
    try:
        with safe_open(weights, "numpy"):
            return False
    except SafetensorError:
        return True
