import pytest
from roles import Login, LoginSpec, drop, password_for, reconcile

from trimtab import Metadata, PermanentError, kinds
from trimtab.testing import Harness


def login(name: str = "reports") -> Login:
    return Login(LoginSpec(), metadata=Metadata(name=name, namespace="shop"))


def test_a_new_login_gets_a_secret_with_its_password() -> None:
    run = Harness().run(password_for, login())

    [secret] = run.created(kinds.Secret)
    assert secret["stringData"] == {"username": "shop__reports", "password": run.result}


def test_a_name_that_postgres_would_cut_short_is_refused() -> None:
    with pytest.raises(PermanentError, match="shorter name"):
        Harness().run(reconcile, login("x" * 60))


def test_a_login_can_go_once_its_server_has() -> None:
    assert [call.function for call in Harness().run(drop, login()).calls] == ["get"]
