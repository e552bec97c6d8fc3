"""Saves each POST in ./posted under its Idempotency-Key, and answers with the status in its path.

/drop gets no answer, a redirect leads to /200, and /503-200 gives those answers in turn. A request
without a key is saved under its number. Each is noted in ./requests with its length. The port is
written to ./port.
"""

from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

visits = Counter()


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with open("requests", "a") as requests:
            print(f"{self.path}:{len(body)}", file=requests)
        key = self.headers.get("Idempotency-Key", f"{sum(visits.values()):05}")
        Path("posted", key).write_bytes(body)
        Path("content-type").write_text(",".join(self.headers.get_all("Content-Type")))
        if self.path != "/drop":
            codes = self.path.strip("/").split("-")
            self.send_response(int(codes[visits[self.path] % len(codes)]))
            visits[self.path] += 1
            self.send_header("Location", "/200")
            self.end_headers()
            self.wfile.write(b"the server's\n\x1b[2Jexplanation")


Path("posted").mkdir()
server = HTTPServer(("127.0.0.1", 0), Recorder)
Path("port").write_text(str(server.server_port))
server.serve_forever()
