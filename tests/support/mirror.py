"""A loopback server that stands in for the datasets' public hosts."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

WEB_PAGE = b"<!DOCTYPE html><html><body>Quota exceeded</body></html>"


class Mirror:
    """Serves `files` by path. `faults` holds, by path, how the next requests for it go wrong."""

    def __init__(self):
        self.files, self.faults, self.requests = {}, {}, []
        self.resume = threading.Event()
        mirror = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                name = unquote(self.path[1:])
                mirror.requests.append(name)
                fault = (mirror.faults.get(name) or [None]).pop(0)
                if isinstance(fault, int) or name not in mirror.files:
                    return self.send_error(fault or 404)
                body = WEB_PAGE if fault == "page" else mirror.files[name]
                self.send_response(200)
                if fault != "cut silently":
                    self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                cut = fault in ("cut", "cut silently", "stall")
                self.wfile.write(body[: len(body) // 2] if cut else body)
                return fault == "stall" and mirror.resume.wait(30)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.resume.set()
        self._server.shutdown()
        self._server.server_close()

    def pin(self, dataset):
        """The dataset with this server's addresses, and the checksums of the files it holds."""

        def pinned(file):
            file = replace(file, urls=(f"{self.url}/{file.name}",))
            if not file.checksum or file.name not in self.files:
                return file
            algorithm = file.checksum.partition(":")[0]
            checksum = hashlib.new(algorithm, self.files[file.name]).hexdigest()
            return replace(file, checksum=f"{algorithm}:{checksum}")

        parts = (
            replace(part, downloads=tuple(tuple(map(pinned, files)) for files in part.downloads))
            for part in dataset.parts
        )
        return replace(dataset, parts=tuple(parts))
