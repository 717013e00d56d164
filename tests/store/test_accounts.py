from concurrent.futures import ThreadPoolExecutor

import pytest
from argon2 import PasswordHasher

from cxrcap.errors import CxrcapError, LoginError, TooManyError
from cxrcap.store import accounts, audit, logins
from cxrcap.store.schema import now

from .helpers import sql

PASSWORD = "caf\u00e9 au lait"


@pytest.fixture(autouse=True)
def ann(store, monkeypatch):
    for module in (accounts, logins):
        monkeypatch.setattr(module, "HASHER", PasswordHasher(1, 8, 1))
    accounts.add(store, " Ann  Müller ", "reader", PASSWORD, "admin")


def log_in(store, name="Ann Müller", password=PASSWORD, address="one"):
    return logins.log_in(store, name, password, address)


def guess(store, **options):
    with pytest.raises((LoginError, TooManyError)) as refusal:
        log_in(store, password="a wrong guess", **options)
    return refusal.type


def test_a_login_gives_the_accounts_own_name_and_stores_no_secret(store):
    token = log_in(store, "ann MU\u0308LLER", "cafe\u0301 au lait")
    assert logins.user_of(store, token) == ("Ann Müller", False)
    guess(store, name=PASSWORD)
    rows = str(
        [sql(store, f"SELECT * FROM {x}") for x in ("accounts", "logins", "attempts", "events")]
    )
    assert "$argon2id$" in rows and PASSWORD not in rows and token not in rows
    accounts.set_role(store, "ann müller", "admin", "admin")
    assert logins.user_of(store, token).is_admin


@pytest.mark.parametrize(
    "end",
    [
        lambda store, token: logins.log_out(store, token),
        lambda store, token: accounts.set_password(store, "Ann Müller", "another one", "admin"),
        lambda store, token: accounts.remove(store, "Ann Müller", "admin"),
        lambda store, token: sql(store, f"UPDATE logins SET expires_at = '{now(-1)}'"),
    ],
)
def test_a_login_ends(store, end):
    end(store, token := log_in(store))
    assert logins.user_of(store, token) is None


def test_guesses_are_throttled_even_at_once_and_do_not_lock_the_reader_out(store, monkeypatch):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: guess(store), range(8))).count(LoginError) == 5
    with pytest.raises(TooManyError):
        log_in(store)
    assert log_in(store, address="her own")
    assert [one.action for one in audit.events(store)].count("failed login") == 5
    monkeypatch.setattr(logins, "now", lambda later=0: now(later + 16 * 60))
    assert log_in(store)


def test_many_addresses_or_many_names_are_throttled_too(store):
    assert [guess(store, address=str(x)) for x in range(26)][-2:] == [LoginError, TooManyError]
    assert [guess(store, name=str(x)) for x in range(51)][-2:] == [LoginError, TooManyError]


def test_an_account_with_no_password_cannot_log_in(store):
    accounts.add(store, "proxied", "admin", None, "admin")
    with pytest.raises(LoginError):
        log_in(store, "proxied", "")
    assert [accounts.proxy_user(store, x).is_admin for x in ("Proxied", "other")] == [True, False]


@pytest.mark.parametrize(
    ("name", "password", "cause"),
    [
        ("ANN MÜLLER", PASSWORD, "already"),
        ("Bo", "short", "8 to"),
        ("B\x1bo", PASSWORD, "printable"),
    ],
)
def test_a_bad_account_is_refused(store, name, password, cause):
    with pytest.raises(CxrcapError, match=cause):
        accounts.add(store, name, "reader", password, "admin")
    assert len(accounts.all_accounts(store)) == 1


def test_the_last_admin_stays_one(store):
    accounts.add(store, "Bo", "admin", PASSWORD, "admin")
    with pytest.raises(CxrcapError, match="Bo is the last admin"):
        accounts.remove(store, "bo", "admin")
    with pytest.raises(CxrcapError, match="Bo is the last admin"):
        accounts.set_role(store, "bo", "reader", "admin")
    accounts.set_role(store, "Ann Müller", "admin", "admin")
    accounts.remove(store, "Bo", "admin")
    token = log_in(store)
    accounts.remove_all(store, "admin")
    assert (accounts.any_exist(store), logins.user_of(store, token)) == (False, None)
