"""A web server on loopback that stands in for ntfy, a webhook or a monitoring service."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "secret-topic"


class Receiver(ThreadingHTTPServer):
    """Answers with `status`. `accepted` holds the bodies of the requests that it answered with 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.accepted, self.refused = 200, [], 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def url(self, scheme):
        return f"{scheme}://127.0.0.1:{self.server_port}/{SECRET}"

    def headlines(self):
        """The titles, without the door's name."""
        return [message["title"].partition(" (")[0] for message in self.accepted]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.server.status
        if status == 200:
            self.server.accepted.append(json.loads(body or "{}"))
        else:
            self.server.refused += 1
        self.send_response(status)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    do_GET = do_POST

    def log_message(self, *_):
        pass
