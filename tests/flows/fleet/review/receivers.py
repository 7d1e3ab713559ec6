"""An HTTP server and an SMTP server on loopback, which record the messages that they receive."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import StreamRequestHandler, TCPServer


class WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        payload = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.failure_count -= 1
        if is_accepted := self.server.failure_count < 0:
            self.server.messages.append(payload)
        self.send_response(200 if is_accepted else 503)
        self.end_headers()

    def log_message(self, *_):
        pass


class SmtpHandler(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 continue\r\n")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.messages.append(
                    email.message_from_bytes(content, policy=email.policy.default)
                )
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def run_receiver(handler, failure_count=0):
    """Yield the received messages and `host:port`. The first `failure_count` POSTs get a 503."""
    with TCPServer(("127.0.0.1", 0), handler) as server:
        server.messages, server.failure_count = [], failure_count
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.messages, f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
