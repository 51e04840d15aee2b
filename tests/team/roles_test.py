#!/usr/bin/python3
"""Every route and command against every role, and against tokens that are no good."""

import hashlib
import hmac
import json
import re
import time
import unittest
from contextlib import closing

from harness import API, LiveClient, TeamCase, eventually, openssl, shop, url_base64

ROLES = ["read", "act", "approve", "administer", "ingest"]
READERS = "read act approve administer"
ROUTES = {
    "": "session openapi.json login/start login/token",
    READERS: "status overview breaks explain open rejected parked verify report live",
    "act": "resolve assign reopen link unlink redrive parked/retry parked/discard parked/drop",
    "act approve": "comment decline",
    "approve": "approve rule/approve",
    "act administer": "replay",
    "approve administer": "rule/decline",
    "administer": "apply rebuild/cancel",
    "ingest": "sources/{source}"}
COMMANDS = {
    READERS: ["status", "breaks", "explain A", "rejected", "parked", "verify", "report"],
    "act": ["resolve B --reason r", "assign B --to me", "reopen B --reason r", "link A B",
            "unlink A", "redrive", "parked --retry", "parked --discard", "parked --drop-backlog"],
    "act approve": ["comment B --text t", "decline B"],
    "approve": ["approve B", "apply --approve --proposal 1"],
    "act administer": ["replay -c recon.yaml"],
    "approve administer": ["apply --decline"],
    "administer": ["apply -c recon.yaml --yes", "apply --cancel"]}
# NATS's own permissions guard these, as tests/system/secure shows.
ONLY_ON_NATS = "send load watch remove demo".split()
WITHOUT_A_CLUSTER = "init match check serve login logout token completion".split()


class Roles(TeamCase):
    def setUp(self):
        super().setUp()
        self.published = {"first": self.new_key("first")}
        self.issuer = self.listen(self.provide)
        self.access["openid"] = {"issuer": self.issuer, "client_id": "recon", "audience": "api"}
        self.holds = {}
        for role in ROLES:
            self.admit(role, role, reconciliations="shop")
            self.access["grants"].append({"groups": f"{role}-team", "roles": role})
            self.tokens[f"{role}-member"] = self.jwt(groups=[f"{role}-team"])
            self.holds |= {role: role, f"{role}-member": role}
        for role in "read", "act", "ingest":
            self.tokens[f"shared-{role}"] = f"{role}-secret"
            self.environment[f"RECON_{role.upper()}_TOKEN"] = f"{role}-secret"
            self.holds[f"shared-{role}"] = role
        self.admit("elsewhere", *ROLES, reconciliations="other")
        self.admit("ungranted")
        self.holds |= {"elsewhere": "none", "ungranted": "none"}

        self.new_key("forger")
        everything = {"groups": [f"{role}-team" for role in ROLES]}
        head, _, signature = self.tokens["read-member"].split(".")
        self.bad = {
            "absent": "",
            "unknown": "recon_0",
            "the stored hash": self.access["tokens"]["administer"],
            "expired": self.jwt(exp=int(time.time()) - 1, **everything),
            "without an end": self.jwt(exp=None, **everything),
            "early": self.jwt(nbf=int(time.time()) + 3000, **everything),
            "wrong audience": self.jwt(aud="another-client", **everything),
            "wrong issuer": self.jwt(iss="https://other.example", **everything),
            "unverified address": self.jwt(email_verified=False, **everything),
            "forged": self.jwt(key="forger", **everything),
            "unknown key": self.jwt(key="forger", kid="forger", **everything),
            "altered": f"{head}.{self.jwt(**everything).split('.')[1]}.{signature}",
            "unsigned": self.jwt(algorithm="none", **everything),
            "signed with the public key": self.jwt(algorithm="HS256", **everything)}
        self.tokens |= self.bad
        self.serve(shop())

    def new_key(self, name):
        path = self.folder / f"{name}.key"
        openssl("genrsa", "-out", path, 2048)
        modulus = openssl("rsa", "-in", path, "-noout", "-modulus").decode().split("=")[1]
        return {"kty": "RSA", "kid": name, "e": "AQAB", "n": url_base64(bytes.fromhex(modulus))}

    def provide(self, request, _):
        if request.path == "/keys":
            return 200, {"keys": list(self.published.values())}
        return 200, {"issuer": self.issuer, "jwks_uri": f"{self.issuer}/keys"}

    def jwt(self, key="first", kid="first", algorithm="RS256", **claims):
        claims = {"iss": self.issuer, "aud": "recon", "sub": "17", "email": "Eve@example.com",
                  "exp": int(time.time()) + 3600} | claims
        parts = {"alg": algorithm, "kid": kid}, {k: v for k, v in claims.items() if v is not None}
        text = ".".join(url_base64(json.dumps(part).encode()) for part in parts).encode()
        path = self.folder / f"{key}.key"
        if algorithm == "HS256":
            signature = hmac.digest(openssl("rsa", "-in", path, "-pubout"), text, hashlib.sha256)
        else:
            signature = b"" if algorithm == "none" else openssl("sha256", "-sign", path, given=text)
        return f"{text.decode()}.{url_base64(signature)}"

    def refusal(self, who, path):
        if path.endswith("live"):
            with closing(LiveClient(self.connect(), "localhost", self.tokens[who])) as live:
                status = live.status
        else:
            method = next(iter(API["paths"][path])).upper()
            status, _ = self.request(method, path.format(name="shop", source="orders"),
                                     "{}" if method == "POST" else None,
                                     {"Authorization": f"Bearer {self.tokens[who]}"})
        return status if status in (401, 403) else None

    def test_each_route_takes_just_its_roles(self):
        needs = {route: roles.split() for roles, all in ROUTES.items() for route in all.split()}
        paths = {re.sub(r"/api/v1/(\{name\}/)?", "", path): path for path in API["paths"]}
        self.assertEqual(needs.keys(), paths.keys())
        wrong = []
        for route, roles in needs.items():
            for who in [*self.holds, *self.bad]:
                is_let_in = (not roles or self.holds.get(who) in roles
                             or (who, route) == ("elsewhere", "status"))
                expected = None if is_let_in else 401 if who in self.bad else 403
                if (found := self.refusal(who, paths[route])) != expected:
                    wrong.append((route, who, found))
        self.assertEqual(wrong, [])
        self.assertEqual(self.call("elsewhere", "status")["reconciliations"], {})
        self.assertNotIn(b"shop", self.request("GET", "/api/v1//breaks", headers={
            "Authorization": f"Bearer {self.tokens['elsewhere']}"})[1])

    def test_each_command_takes_just_its_roles(self):
        listed = re.findall(r"(?m)^  (\w+)  ", self.recon("--help").stdout)
        served = {line.split()[0] for lines in COMMANDS.values() for line in lines}
        self.assertEqual(set(listed), {*served, *ONLY_ON_NATS, *WITHOUT_A_CLUSTER})
        for command in ONLY_ON_NATS:
            self.assertNotIn("--server", self.recon(command, "--help").stdout)
        people = [*ROLES, "act-member", "elsewhere", "absent", "expired", "forged",
                  "wrong audience"]
        wrong = []
        for roles, lines in COMMANDS.items():
            for line, who in ((line, who) for line in lines for who in people):
                said = self.command(who, *line.split(), status=None)
                is_refused = re.search("needs the role|that you may read|Run recon login", said)
                if bool(is_refused) == (self.holds.get(who) in roles.split()):
                    wrong.append((line, who, said))
        self.assertEqual(wrong, [])

    def test_a_token_proves_its_name_whatever_is_typed(self):
        self.send("orders", "A", "5")
        self.await_breaks("read", 1)
        for who in "act-member", "shared-act":
            self.call(who, "comment", {"keys": ["A"], "text": "seen", "by": "the CFO"})
        comments = self.call("read", "explain?key=A")["state"]["comments"]
        self.assertEqual([(each["by"], each["proved"]) for each in comments],
                         [("eve@example.com", True), ("the CFO", False)])
        self.stop()
        stored = b"".join(file.read_bytes() for file in self.folder.rglob("*") if file.is_file())
        for who in "act-member", "shared-act", "read":
            self.assertNotIn(self.tokens[who].encode(), stored)

    def test_a_provider_may_change_its_key_and_issue_access_tokens(self):
        self.call("read-member", "status")
        self.published = {"next": self.new_key("next")}
        self.tokens["later"] = self.jwt("next", "next", groups=["read-team"], aud=["api", "more"])
        eventually(lambda: self.call("later", "session")["may_read"])
        self.call("read-member", "status", status=401)

    def test_a_changed_access_file_counts_at_once_and_a_broken_one_does_not(self):
        with closing(LiveClient(self.connect(), "localhost", self.tokens["read"])) as live:
            self.write("access.yaml", "grants: [{people: read, roles: reed}]")
            eventually(lambda: self.call("read", "session")["may_read"]
                       and "stays in force" in (self.folder / "log").read_text())
            del self.access["tokens"]["read"]
            self.write_access()
            eventually(lambda: self.call("read", "session")["refusal"])
            live.send({"watch": {"keys": ["A"]}})
            self.assertEqual(live.await_message("state"), 1008)

    def test_a_saved_login_serves_commands_and_goes_to_no_other_node(self):
        self.recon("login", self.url, "--with-token", given="recon_0", status=2)
        said = self.recon("login", self.url, "--with-token", given=self.tokens["act"]).stdout
        self.assertIn("as act\n  shop: read, act", said)
        self.assertEqual((self.folder / "config/recon/login.json").stat().st_mode & 0o77, 0)
        self.assertEqual(self.recon("breaks", "shop").stdout, "No breaks\n")
        heard = []
        other = self.listen(lambda request, _: (heard.append(request.headers), (500, {}))[1])
        self.recon("breaks", "shop", "--server", other, status=2)
        self.assertEqual([each["Authorization"] for each in heard], [None])
        self.recon("logout")
        self.recon("breaks", "shop", "--server", self.url, status=2)


if __name__ == "__main__":
    unittest.main()
