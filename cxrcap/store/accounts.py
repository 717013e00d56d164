"""Who may use the page."""

import hashlib
from typing import NamedTuple

from argon2 import PasswordHasher
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from ..errors import CxrcapError, NotFoundError
from . import audit
from .database import Store
from .names import folded, normalised
from .records import AccountRecord
from .schema import Account, Attempt, Login

MAX_NAME_LENGTH = 64
PASSWORD_LENGTHS = range(8, 1025)
HASHER = PasswordHasher()


class User(NamedTuple):
    name: str
    is_admin: bool = False


def is_name(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()


def account_named(session: Session, name: str) -> Account | None:
    return session.scalar(select(Account).where(Account.folded_name == folded(name)))


def _existing(session: Session, name: str) -> Account:
    if account := account_named(session, name):
        return account
    raise NotFoundError(f"There is no account named {name!r}.")


def as_user(account: Account) -> User:
    return User(account.name, account.role == "admin")


def any_exist(store: Store) -> bool:
    with store.reading() as session:
        return session.scalar(select(Account.id).limit(1)) is not None


def all_accounts(store: Store) -> list[AccountRecord]:
    with store.reading() as session:
        return [
            AccountRecord(one.name, one.role, bool(one.password_hash))
            for one in session.scalars(select(Account).order_by(Account.folded_name))
        ]


def proxy_user(store: Store, name: str) -> User:
    """The user whom a trusted proxy names: a reader, unless an account says more."""
    with store.reading() as session:
        account = account_named(session, name)
        return as_user(account) if account else User(name)


def _hashed(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise CxrcapError(
            f"A password has {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]:,} characters."
        )
    return HASHER.hash(normalised(password))


def add(store: Store, name: str, role: str, password: str | None, by: str) -> None:
    """With no password, the account only gives a role to a name from a trusted proxy."""
    if not is_name(name := " ".join(name.split())):
        raise CxrcapError(f"A name has 1 to {MAX_NAME_LENGTH} printable characters.")
    hashed = "" if password is None else _hashed(password)
    with store.writing() as session:
        if account := account_named(session, name):
            raise CxrcapError(f"There is already an account named {account.name!r}.")
        session.add(Account(name=name, folded_name=folded(name), role=role, password_hash=hashed))
        audit.add(session, by, "account", detail=f"{name} added as {role}")


def set_password(store: Store, name: str, password: str, by: str) -> None:
    """Also ends the account's logins, and forgives its failed attempts."""
    hashed = _hashed(password)
    with store.writing() as session:
        account = _existing(session, name)
        account.password_hash = hashed
        session.execute(delete(Login).where(Login.account_id == account.id))
        session.execute(delete(Attempt).where(Attempt.account == attempt_key(name)))
        audit.add(session, by, "account", detail=f"{account.name} given a new password")


def _require_another_admin(session: Session, account: Account) -> None:
    others = select(Account.id).where(Account.role == "admin", Account.id != account.id)
    if account.role == "admin" and not session.scalar(others.limit(1)):
        raise CxrcapError(f"{account.name} is the last admin. Make another account an admin first.")


def set_role(store: Store, name: str, role: str, by: str) -> None:
    with store.writing() as session:
        account = _existing(session, name)
        if role != "admin":
            _require_another_admin(session, account)
        account.role = role
        audit.add(session, by, "account", detail=f"{account.name} made {role}")


def remove(store: Store, name: str, by: str) -> None:
    with store.writing() as session:
        account = _existing(session, name)
        _require_another_admin(session, account)
        _remove(session, account, by)


def remove_all(store: Store, by: str) -> None:
    """The way back to a page on loopback that needs no login."""
    with store.writing() as session:
        for account in session.scalars(select(Account)).all():
            _remove(session, account, by)


def _remove(session: Session, account: Account, by: str) -> None:
    session.execute(delete(Login).where(Login.account_id == account.id))
    session.delete(account)
    audit.add(session, by, "account", detail=f"{account.name} removed")


def attempt_key(name: str) -> str:
    """A few bits of a digest, because people type their password in the name's place."""
    return hashlib.sha256(folded(name).encode(errors="replace")).hexdigest()[:5]
