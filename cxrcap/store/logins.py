"""Logging in and out. Logins and failed attempts are rows, so every process sees them."""

import hashlib
import secrets
import threading
from functools import cache

from argon2.exceptions import VerificationError
from sqlalchemy import delete, select

from ..errors import LoginError, TooManyError
from . import audit
from .accounts import HASHER, User, account_named, as_user, attempt_key
from .database import Store
from .names import normalised
from .schema import Account, Attempt, Login, now

LOGIN_SECONDS = 12 * 3600
THROTTLE_MINUTES = 15
# The first limit is the lowest, so that a stranger cannot easily lock a reader out.
FAILURES_FOR_A_NAME_FROM_AN_ADDRESS = 5
FAILURES_FOR_A_NAME = 25
FAILURES_FROM_AN_ADDRESS = 50

_hashing = threading.Semaphore(2)  # each hash takes 64 MB


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


@cache
def _dummy_hash() -> str:
    return HASHER.hash(secrets.token_hex())


def _matches(hashed: str, password: str) -> bool:
    """An unknown name takes as long as a wrong password."""
    try:
        with _hashing:
            return HASHER.verify(hashed or _dummy_hash(), normalised(password))
    except VerificationError:
        return False


def log_in(store: Store, name: str, password: str, address: str) -> str:
    """Returns the token for the cookie. Raises `LoginError` or `TooManyError`."""
    key = attempt_key(name)
    # It counts as failed until it succeeds, so guesses made all at once are counted too.
    with store.writing() as session:
        session.execute(delete(Attempt).where(Attempt.created_at < now(-60 * THROTTLE_MINUTES)))
        for_name, from_address = (
            set(session.scalars(select(Attempt.id).where(which)))
            for which in (Attempt.account == key, Attempt.address == address)
        )
        if (
            len(for_name & from_address) >= FAILURES_FOR_A_NAME_FROM_AN_ADDRESS
            or len(for_name) >= FAILURES_FOR_A_NAME
            or len(from_address) >= FAILURES_FROM_AN_ADDRESS
        ):
            raise TooManyError(f"Too many failed logins. Try again in {THROTTLE_MINUTES} minutes.")
        session.add(Attempt(account=key, address=address))
        account = account_named(session, name)
        hashed = account.password_hash if account else ""

    is_right, token = _matches(hashed, password), secrets.token_urlsafe(32)
    with store.writing() as session:
        account = account_named(session, name)  # it may have changed meanwhile
        if account and is_right and account.password_hash == hashed:
            session.execute(delete(Attempt).filter_by(account=key, address=address))
            session.execute(delete(Login).where(Login.expires_at < now()))
            expires_at = now(LOGIN_SECONDS)
            session.add(
                Login(account_id=account.id, token_digest=_digest(token), expires_at=expires_at)
            )
            audit.add(session, account.name, "login", detail=address)
            return token
        audit.add(session, account.name if account else "unknown", "failed login", detail=address)
    raise LoginError("The name or the password is wrong.")


def user_of(store: Store, token: str) -> User | None:
    is_valid = (Login.token_digest == _digest(token), Login.expires_at > now())
    with store.reading() as session:
        account = session.scalar(select(Account).join(Login).where(*is_valid))
        return as_user(account) if account else None


def log_out(store: Store, token: str) -> None:
    if user := user_of(store, token):
        with store.writing() as session:
            session.execute(delete(Login).where(Login.token_digest == _digest(token)))
            audit.add(session, user.name, "logout")
