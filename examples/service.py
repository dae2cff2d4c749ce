"""A web service that learns new classes while it answers.

python service.py classifier.safetensors 8000
curl --data-binary @cat.jpg localhost:8000/enroll/cat
curl --data-binary @new.jpg localhost:8000/label
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import fsltrain

classifier = fsltrain.Classifier(sys.argv[1])


def answer(path: str, image: bytes) -> tuple[int, object]:
    try:
        if path == "/label":
            return 200, {"label": classifier.predict([image])[0]}
        if path.startswith("/enroll/"):
            classifier.enroll([image], [unquote(path.removeprefix("/enroll/"))])
            return 200, {"classes": classifier.classes}
        return 404, {"error": "post an image to /label or /enroll/CLASS"}
    except fsltrain.Error as error:
        return 400 if error.status == 2 else 500, {"error": str(error)}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        status, body = answer(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler) as server:
    print(f"listening on port {server.server_port}", flush=True)
    server.serve_forever()
