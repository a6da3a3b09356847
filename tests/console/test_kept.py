"""What version 0.1.0 stored still works in the console."""

import shutil
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent.parent / "fixtures"
TOKEN = "dv_pVAspuN_c_CNtDw1AxUmJwHkPba_-JPfVQQ1iT_yQbc"
"""The secret of the token in accounts-1. Both accounts in it have the tests' usual password."""


@pytest.fixture
def folder_contents():
    return FIXTURES / "store-1/state"


def test_old_accounts_and_tokens_still_sign_in(bare):
    shutil.copy(FIXTURES / "accounts-1/console.accounts", bare.folder.root)
    assert bare.app.test_client().post("/sign-in", data={"name": "owner", "password": "wrong"}).status_code == 403
    owner = bare.signed_in()
    assert owner.get("/api/accounts").json == [{"name": "owner", "role": "owner"}, {"name": "Zoë", "role": "viewer"}]
    assert owner.post("/api/tokens", json={"name": "new", "role": "viewer"}).status_code == 200  # Rewrites the file.
    assert bare.signed_in("ZOË").get("/api/accounts").status_code == 403
    script, headers = bare.app.test_client(), {"Authorization": f"Bearer {TOKEN}"}
    assert script.post("/api/people", json={"name": "p01"}, headers=headers).status_code == 200
    assert script.post("/api/door/lockdown", headers=headers).status_code == 403


def test_an_old_visit_still_shows_its_path(web):
    client = web.signed_in()
    assert client.get("/api/events/15").json["path"] == ["finger: score 59.5, evidence 44.5", "accept"]
    assert "<li>Finger: score 59.5, evidence 44.5.</li><li>Accept.</li>" in client.get("/log/15").text
    assert {client.get(f"/log/{seq}").status_code for seq in range(1, 20)} == {200}
