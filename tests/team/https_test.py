#!/usr/bin/python3
"""TLS on the node's port and in front of it, and posts that a provider has signed."""

import base64
import hashlib
import hmac
import http.client
import json
import shutil
import socket
import ssl
import threading
import time
import unittest
from contextlib import closing, suppress
from select import select

from harness import LiveClient, TeamCase, eventually, shop


def relay(listener, tls, node):
    """A proxy that ends TLS for one client."""
    with suppress(OSError), node, tls.wrap_socket(listener.accept()[0], server_side=True) as client:
        while True:
            ready = select([client, node], [], [])[0][0]
            if not (data := ready.recv(65536)):
                return
            (node if ready is client else client).sendall(data)


class Https(TeamCase):
    def setUp(self):
        super().setUp()
        self.admit("ana", "act")

    def expect_live_outcome(self, connection):
        with closing(LiveClient(connection, "recon.test", self.tokens["ana"])) as live:
            self.assertEqual(live.status, 101)
            live.send({"watch": {"keys": ["A"]}})
            live.await_message("state")
            self.send("orders", "A", "5")
            self.assertEqual(live.await_message("outcome")["outcome"]["status"], "missing")

    def test_a_certificate_is_renewed_without_a_restart(self):
        _, self.trust = self.certify("node")
        _, later_trust = self.certify("later")
        self.serve(shop(), "--http-cert", "node.pem", "--http-key", "node.key",
                   "--http-host", "recon.test")
        self.assertIn("certificate", self.command("ana", "breaks", status=2))
        self.recon("login", self.url, "--ca", "node.pem", "--with-token", given=self.tokens["ana"])
        self.assertEqual(self.recon("breaks", "shop").stdout, "No breaks\n")
        earlier = self.trust.wrap_socket(self.connect(), server_hostname="recon.test")

        shutil.copy(self.folder / "later.key", self.folder / "node.key")
        self.call("ana", "status")
        self.assertIn("earlier certificate stays", (self.folder / "log").read_text())
        shutil.copy(self.folder / "later.pem", self.folder / "node.pem")
        self.assertRaises(ssl.SSLCertVerificationError, self.call, "ana", "status")
        self.trust = later_trust
        self.expect_live_outcome(earlier)
        self.trust = None
        self.assertRaises((OSError, http.client.HTTPException), self.call, "ana", "status")

    def test_live_watching_passes_a_proxy_that_ends_tls(self):
        tls, trust = self.certify("proxy")
        self.serve(shop(), "--http-host", "recon.test")
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        threading.Thread(target=relay, args=(listener, tls, self.connect()), daemon=True).start()
        self.expect_live_outcome(trust.wrap_socket(self.connect(listener.getsockname()[1]),
                                                   server_hostname="recon.test"))

    def test_a_signature_admits_just_the_post_that_was_signed(self):
        def mac(key, text):
            return hmac.digest(key.encode(), text.encode(), hashlib.sha256)

        def stripe(key, second, body):
            return {"Stripe-Signature": f"t={second},v1=00,v1={mac(key, f'{second}.{body}').hex()}"}

        def standard(key, second, body):
            signature = base64.b64encode(mac(key, f"m1.{second}.{body}")).decode()
            return {"webhook-id": "m1", "webhook-timestamp": second,
                    "webhook-signature": f"v1,AA== v1,{signature}"}

        def plain(key, _, body):
            return {"X-Signature": f"sha256={mac(key, body).hex()}"}

        def post(source, body, headers):
            return self.request("POST", f"/api/v1/shop/sources/{source}", body, headers)[0]

        self.environment["SECRET"] = "earlier current"
        self.serve(shop().replace("key: id,", "key: id, expect: many,"))
        for sign, settings in (
                (stripe, {"scheme": "stripe", "secret": "${SECRET}"}),
                (standard, {"scheme": "standard", "secret": "whsec_Y3VycmVudA=="}),
                (plain, {"scheme": "hmac", "secret": "current", "header": "X-Signature"})):
            self.access["signatures"] = [{"reconciliation": "shop", "source": "orders", **settings}]
            self.write_access()
            body, now = json.dumps({"id": sign.__name__, "amount": "5"}), int(time.time())
            eventually(lambda: post("orders", body, sign("current", now, body)) == 200)
            refused = [post("orders", body, {}), post("orders", body, sign("wrong", now, body)),
                       post("orders", body.replace("5", "6"), sign("current", now, body)),
                       post("payments", body, sign("current", now, body))]
            if sign is not plain:
                refused.append(post("orders", body, sign("current", now - 400, body)))
                self.assertEqual(post("orders", body, sign("current", now + 1, body)), 200)
            self.assertEqual(set(refused), {401})
        self.await_breaks("ana", 3)
        self.assertEqual(self.call("ana", "breaks")["at_risk"][0]["amount"], "15")


if __name__ == "__main__":
    unittest.main()
