"""Saves each POST in ./posted under its Idempotency-Key, and answers with the status in its path.

/drop gets no answer, and a redirect leads to /200 without saving. The port is written to ./port.
"""

from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.startswith("/3"):
            Path("posted", self.headers["Idempotency-Key"]).write_bytes(body)
        Path("content-type").write_text(",".join(self.headers.get_all("Content-Type")))
        self.do_GET()

    def do_GET(self):
        if self.path != "/drop":
            self.send_response(int(self.path.strip("/")))
            self.send_header("Location", "/200")
            self.end_headers()
            self.wfile.write(b"the server's\n\x1b[2Jexplanation")


Path("posted").mkdir()
server = HTTPServer(("127.0.0.1", 0), Recorder)
Path("port").write_text(str(server.server_port))
server.serve_forever()
