from datetime import timedelta

import pytest
from widgets import WidgetSpec, run

from trimtab.http import HttpError, Options, Request, Response, quote
from trimtab.testing import Harness

URL = "https://example.com/teams"


def test_users_text_stays_text_in_a_url() -> None:
    whole = f"{URL}/a%2Fb%3F?x=1&q=a%26b%20%C3%A9"
    harness = Harness(http={f"GET {whole}": Response(200, b'\xef\xbb\xbf{"quota": 3}')})
    url = f"{URL}/{quote('a/b?')}?x=1"

    done = run(lambda cx: cx.http.get(url, params={"q": "a&b é"}).json(), harness)

    assert done.result == {"quota": 3}


def test_a_json_body_has_its_content_type() -> None:
    harness = Harness(http={f"POST {URL}": Response(204)})

    done = run(lambda cx: cx.http.post(URL, json=WidgetSpec(2), timeout=1.5), harness)

    headers = {"content-type": "application/json"}
    wanted = Request("POST", URL, headers, b'{"size":2}', timedelta(seconds=1.5))
    assert done.calls[0].body == wanted


@pytest.mark.parametrize(
    ("url", "options", "problem"),
    [
        ("example.com/secret", {}, "must start with https://"),
        ("https://me:secret@example.com", {}, "holds credentials"),
        (f"{URL}/secret\n", {}, "malformed"),
        ("https://[secret", {}, "malformed"),
        (URL, {"headers": {"Token": "secret\n"}}, "header token holds a line end"),
    ],
)
def test_a_malformed_request_is_not_sent_nor_quoted(
    url: str, options: Options, problem: str
) -> None:
    with pytest.raises(HttpError, match=f"^Invalid: .*{problem}") as caught:
        run(lambda cx: cx.http.get(url, **options))
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Response(302), "HttpError: GET example.com/teams: the server answered 302"),
        (Response(200, b"\xff"), "HttpError: GET example.com/teams: the reply is not UTF-8"),
        (Response(200, b"secret"), "HttpError: GET example.com/teams: the reply is not JSON"),
        (HttpError("no", reason="NotDeclared"), "NotDeclared: GET example.com/teams: no"),
    ],
)
def test_a_failure_names_the_request_without_its_query(
    reply: Response | HttpError, error: str
) -> None:
    url = f"{URL}?key=secret"
    harness = Harness(http={f"GET {url}": reply})

    with pytest.raises(HttpError, match=f"^{error}") as caught:
        run(lambda cx: cx.http.get(url).raise_for_status().json(), harness)
    assert "secret" not in str(caught.value)


def test_a_mistyped_keyword_is_refused() -> None:
    with pytest.raises(TypeError, match="no keyword 'data'"):
        run(lambda cx: cx.http.post(URL, data="x"))  # type: ignore[call-arg]
