import re
import time

import pytest

from device.console import accounts, sessions
from device.console.operation import OPERATIONS
from sim.demo.virtual_door.pages import Owner, blueprint
from tests.console.lookups import logged

PUBLIC = {"static", "entry.sign_in", "entry.set_up"}
ENROLLERS = {"unlock", "add_person", "amend", "rename", "issue_code", "issue_fob", "withdraw"}
ENROLLERS |= {"begin_enrolment", "enrolment_step", "skip_stage", "end_enrolment", "acknowledge"}
ENROLLERS |= {"issue_presented_fob", "withdraw_fob", "set_fob_pin", "add_visitor", "lock_now", "command_door"}


def routes(app):
    for rule in app.url_map.iter_rules():
        for method in rule.methods if rule.endpoint not in PUBLIC else ():
            yield rule.endpoint.removeprefix("do.").removeprefix("api_"), method, re.sub("<.*?>", "1", rule.rule)


def changes(app):
    return [route for route in routes(app) if route[1] not in ("GET", "HEAD")]


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer dv_guess"}, {"Cookie": "doorvault=guess"}])
def test_every_route_refuses_a_stranger(web, headers):
    app, mark = web.app, web.door.log.before_last(0)
    app.register_blueprint(blueprint(None, Owner("demo", "", "the key")))
    stranger = app.test_client(use_cookies=False)
    assert len(list(routes(app))) > 2 * len(OPERATIONS)
    for name, method, path in routes(app):
        answer = stranger.open(path, method=method, headers=headers)
        expected = (401, None) if path.startswith("/api/") else (303, "/sign-in")
        assert (answer.status_code, answer.location) == ((403, None) if name == "simulator.enter" else expected), path
    assert stranger.get("/api/no-such-thing").status_code == 401
    assert logged(web.door, mark) == []


@pytest.mark.parametrize("role", ["viewer", "enroller"])
def test_a_role_changes_only_what_it_may(web, role):
    client = web.signed_in(role)
    tried = [route for route in changes(web.app) if route[0] != "entry.sign_out"]
    let_by = {name for name, method, path in tried if client.open(path, method=method).status_code != 403}
    assert let_by == {"change_password", *(ENROLLERS if role == "enroller" else ())}
    assert {client.get(f"/api/{what}").status_code for what in ("accounts", "tokens", "settings", "backup")} == {403}
    assert "API tokens" not in client.get("/settings").text


def test_every_change_needs_the_csrf_token_and_the_same_origin(web):
    client, mark = web.signed_in(), web.door.log.before_last(0)
    for _, method, path in changes(web.app):
        assert client.open(path, method=method, headers={"X-CSRF-Token": "é"}).status_code == 403, path
        assert client.open(path, method=method, headers={"Origin": "http://localhost:81"}).status_code == 403, path
    form = {"name": "owner", "password": web.password}
    assert client.post("/sign-in", data=form, headers={"Origin": "null"}).status_code == 403
    assert logged(web.door, mark) == []


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("127.0.0.1", 200), ("[::1]:8", 200), ("door.example", 400), ("localhost.example", 400)],
)
def test_only_known_hosts_are_answered(web, host, status):
    assert web.app.test_client().get("/sign-in", headers={"Host": host}).status_code == status


def test_pages_load_nothing_from_elsewhere_and_are_not_cached(web):
    headers = web.signed_in().get("/people").headers
    assert "default-src 'none'" in headers["Content-Security-Policy"] and headers["Cache-Control"] == "no-store"
    assert "unsafe" not in headers["Content-Security-Policy"]


def test_large_bodies_are_refused(web):
    assert web.app.test_client().post("/sign-in", data={"name": "x" * 70_000}).status_code == 413
    assert web.with_token().post("/api/roster", json={"csv": "x" * (3 << 20)}).status_code == 413


def test_the_first_owner_needs_the_code_and_it_works_once(bare):
    client, form = bare.app.test_client(), {"name": "p01", "password": bare.password}
    assert client.get("/", follow_redirects=True).request.path == "/set-up"
    assert client.post("/set-up", data=form | {"code": ""}).status_code == 403
    code = bare.accounts.new_code(bare.door, None)
    assert "12 to 200" in client.post("/set-up", data=form | {"code": code, "password": "short"}).text
    assert client.post("/set-up", data=form | {"code": code.lower().replace("-", " ")}).status_code == 303
    assert client.get("/api/accounts").json == [{"name": "p01", "role": "owner"}]
    assert client.post("/set-up", data=form | {"code": code, "name": "p02"}).status_code == 403
    kept = b"".join(path.read_bytes() for path in bare.folder.root.iterdir() if path.is_file())
    assert bare.password.encode() not in kept and code.replace("-", "").encode() not in kept


def test_a_code_runs_out(bare, monkeypatch):
    monkeypatch.setattr(accounts, "CODE_SECONDS", -1)
    assert bare.accounts.redeem(bare.door, bare.accounts.new_code(bare.door, None), "p01", bare.password) is None


def test_a_reset_keeps_the_role_and_ends_the_old_sessions(web):
    old, client = web.signed_in("viewer"), web.app.test_client()
    form = {"code": web.accounts.new_code(web.door, "viewer"), "password": "another long password"}
    assert client.post("/set-up", data=form | {"name": "owner"}).status_code == 400
    assert client.post("/set-up", data=form | {"name": "Viewer"}).status_code == 303
    assert web.accounts.account("viewer").role == "viewer"
    assert old.get("/api/people").status_code == 401


def test_guessing_is_limited_by_address_and_by_account(web, monkeypatch):
    def attempt(address, password="wrong", name="owner"):
        form, peer = {"name": name, "password": password}, {"REMOTE_ADDR": address}
        return web.app.test_client().post("/sign-in", data=form, environ_base=peer).status_code

    assert [attempt("a") for _ in range(4)] == [403] * 4
    assert attempt("a", web.password, "viewer") == 303
    assert [attempt("a"), attempt("a", web.password)] == [403, 429]
    assert [attempt(f"b{number}") for number in range(16)] == [403] * 15 + [429]
    assert len(logged(web.door, kind="sign-in-refused")) == 20
    monkeypatch.setattr(sessions, "WINDOW_SECONDS", 0)
    assert attempt("a", web.password) == 303


def test_sessions_end(web):
    leaver, changer, other, removed, stale = map(web.signed_in, ["owner", "owner", "owner", "viewer", "enroller"])
    cookie = leaver.get_cookie("doorvault")
    assert cookie.http_only
    leaver.post("/sign-out")
    leaver.set_cookie("doorvault", cookie.value)
    assert leaver.get("/api/people").status_code == 401
    assert changer.put("/api/password", json={"password": "wrong", "new_password": "twelve or more"}).status_code == 400
    changer.put("/api/password", json={"password": web.password, "new_password": "twelve or more"})
    assert changer.delete("/api/accounts", json={"name": "viewer"}).status_code == 204
    web.app.extensions["console"].sessions.find(stale.get_cookie("doorvault").value).ends = time.monotonic()
    assert {client.get("/api/people").status_code for client in (other, removed, stale)} == {401}
    assert "last owner" in changer.delete("/api/accounts", json={"name": "owner"}).json["error"]


def test_a_token_is_limited_and_can_be_revoked(web):
    owner, script = web.signed_in(), web.with_token()
    assert script.post("/api/people", json={"name": "p01"}).status_code == 200
    assert logged(web.door, kind="added")[0]["account"] == "token script-0"
    assert script.post("/api/tokens", json={"name": "heir", "role": "owner"}).status_code == 403
    assert script.get("/enrolment/preview.jpg").status_code == 303
    owner.delete(f"/api/tokens/{owner.get('/api/tokens').json[0]['id']}")
    assert script.get("/api/people").status_code == 401
    reader = web.with_token("viewer")
    assert reader.post("/api/people", json={"name": "p02"}).status_code == 403
    web.accounts.add(web.door, "successor", "owner", web.password)
    web.accounts.remove(web.door, "owner")
    assert reader.get("/api/people").status_code == 401


@pytest.mark.parametrize("back", ["//elsewhere.example", "/\\elsewhere.example", "https://elsewhere.example"])
def test_a_form_leads_nowhere_else(web, back):
    assert web.signed_in().post("/do/lock_down", data={"back": back}).location == "/"


def test_an_owner_is_told_that_the_door_is_down(web):
    web.folder.socket.unlink()
    answer = web.signed_in().get("/")
    assert answer.status_code == 503 and "daemon is not running; ask whoever" in answer.text
