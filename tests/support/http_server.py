"""Saves each POST in ./posted under its Idempotency-Key, and answers with the status in its path.

The path /drop gets no answer. The port is written to ./port.
"""

from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        Path("posted", self.headers["Idempotency-Key"]).write_bytes(body)
        Path("content-type").write_text(",".join(self.headers.get_all("Content-Type")))
        if self.path != "/drop":
            self.send_response(int(self.path[1:]))
            self.end_headers()


Path("posted").mkdir()
server = HTTPServer(("127.0.0.1", 0), Recorder)
Path("port").write_text(str(server.server_port))
server.serve_forever()
