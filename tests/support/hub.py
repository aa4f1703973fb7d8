"""A small hub on loopback, which speaks what the huggingface_hub library sends.

Large files go through LFS, and lie on a second server, as they would on a hub's storage host.
"""

import base64
import contextlib
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

PAGE, LFS_FROM, LFS_CHUNK = 3, 1000, 4000
MODELS, DATASETS = "codesheepchen/benchmark", "codesheepchen/benchmark_dataset"
_REPOSITORY = r"([^/]+/[^/]+)"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Hub(contextlib.ExitStack):
    """`files[repository][path]` is what it holds. With a `token`, it lets no one else in."""

    def __init__(self, token=None):
        super().__init__()
        self.token, self.files = token, {MODELS: {}, DATASETS: {}}
        self.requests = []  # (server's URL, method, path, headers)
        self.faults = []  # (pattern of "METHOD path", a status or the bytes after which to cut)
        self.commits, self.ignored, self.branch = [], set(), "main"
        self._objects, self._chunks = {}, {}
        self.url, self.storage_url = self._listen(), self._listen()

    def fetched(self):
        """The names of the files that were asked for."""
        asked = (re.search(r"/resolve/\w+/(.*)", path) for _, _, path, _ in self.requests)
        return [unquote(found[1]) for found in asked if found]

    def _listen(self):
        hub = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_GET(self):
                hub._answer(self, url)

            do_POST = do_PUT = do_GET

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.callback(server.server_close)
        self.callback(server.shutdown)
        return url

    def _answer(self, request, url):
        line = f"{request.command} {urlsplit(request.path).path}"
        request.body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        self.requests.append((url, request.command, request.path, request.headers))
        fault = next((each for each in self.faults if re.search(each[0], line)), None)
        if fault:
            self.faults.remove(fault)
        given = request.headers.get("Authorization")
        if fault and fault[1] < 600:
            status, body, headers = fault[1], b"", {"Retry-After": "0"}
        elif url == self.url and self.token and given != f"Bearer {self.token}":
            status, body, headers = 401, b"", {"X-Error-Message": f"No access with {given}"}
        else:
            status, body, headers = self._route(request, line)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        request.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            request.send_header(name, str(value))
        request.end_headers()
        request.wfile.write(body[: fault[1]] if fault else body)
        request.close_connection = bool(fault)

    def _route(self, request, line):
        for pattern, handle in {
            rf"GET /api/models/{_REPOSITORY}": self._describe,
            rf"GET /api/models/{_REPOSITORY}/tree/\w+": self._list,
            rf"GET /api/models/{_REPOSITORY}/refs": self._refs,
            rf"GET /{_REPOSITORY}/resolve/\w+/(.+)": self._resolve,
            rf"POST /api/models/{_REPOSITORY}/preupload/{self.branch}": self._preupload,
            rf"POST /{_REPOSITORY}\.git/info/lfs/objects/batch": self._batch,
            rf"POST /api/models/{_REPOSITORY}/commit/{self.branch}": self._commit,
        }.items():
            if found := re.fullmatch(pattern, line):
                if found[1] not in self.files:
                    return 404, b"", {"X-Error-Code": "RepoNotFound"}
                return handle(request, self.files[found[1]], *map(unquote, found.groups()[1:]))
        found = re.fullmatch(r"(\w+) /objects/(\w+)(?:/(\w+))?", line)
        return self._object(request, *found.groups()) if found else (404, b"", {})

    def _describe(self, request, files):
        return 200, {"id": "a/b", "sha": f"{len(self.commits):040x}"}, {}

    def _refs(self, request, files):
        heads = {"old": "f" * 40, self.branch: f"{len(self.commits):040x}"}
        listed = [
            {"name": k, "ref": f"refs/heads/{k}", "targetCommit": v} for k, v in heads.items()
        ]
        return 200, {"branches": listed, "converts": [], "tags": []}, {}

    def _list(self, request, files):
        entries = [{"type": "directory", "path": "modelzoo", "oid": "0"}]
        for path, data in sorted(files.items()):
            oid = hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()
            entries.append({"type": "file", "path": path, "size": len(data), "oid": oid})
            if len(data) >= LFS_FROM:
                entries[-1]["lfs"] = {"size": len(data), "oid": sha256(data), "pointerSize": 130}
        split = urlsplit(request.path)
        at = int(parse_qs(split.query).get("cursor", [0])[0])
        # On the other server, to show that the token does not follow.
        link = f'<{self.storage_url}{split.path}?cursor={at + PAGE}>; rel="next"'
        return 200, entries[at : at + PAGE], {"Link": link} if entries[at + PAGE :] else {}

    def _resolve(self, request, files, path):
        if path not in files:
            return 404, b"", {"X-Error-Code": "EntryNotFound"}
        if len(data := files[path]) < LFS_FROM:
            return _ranged(request, data)
        self._objects[sha256(data)] = data
        return 302, b"", {"Location": f"{self.storage_url}/objects/{sha256(data)}"}

    def _preupload(self, request, files):
        modes = [
            {
                "path": each["path"],
                "uploadMode": "lfs" if each["size"] >= LFS_FROM else "regular",
                "shouldIgnore": each["path"] in self.ignored,
            }
            for each in json.loads(request.body)["files"]
        ]
        return 200, {"files": modes}, {}

    def _batch(self, request, files):
        objects = json.loads(request.body)["objects"]
        for each in (each for each in objects if each["oid"] not in self._objects):
            href = f"{self.storage_url}/objects/{each['oid']}"
            chunks = {str(n + 1): f"{href}/{n}" for n in range(-(-each["size"] // LFS_CHUNK))}
            header = chunks | {"chunk_size": LFS_CHUNK} if len(chunks) > 1 else {}
            upload = {"href": href, "header": header}
            each["actions"] = {"upload": upload, "verify": {"href": f"{href}/verify"}}
        return 200, {"objects": objects}, {}

    def _object(self, request, method, oid, rest):
        if method == "GET":
            return _ranged(request, self._objects[oid])
        if method == "PUT" and rest:
            self._chunks.setdefault(oid, {})[int(rest)] = request.body
            return 200, b"", {"ETag": rest}
        if rest == "verify":
            return 200 if sha256(self._objects[oid]) == oid else 422, b"", {}
        chunks = sorted(self._chunks.pop(oid, {}).items())
        self._objects[oid] = request.body if method == "PUT" else b"".join(c for _, c in chunks)
        return 200, b"", {}

    def _commit(self, request, files):
        _, *changes = map(json.loads, request.body.splitlines())
        for kind, value in ((each["key"], each["value"]) for each in changes):
            if kind == "deletedFile":
                del files[value["path"]]
            elif kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            else:
                files[value["path"]] = self._objects[value["oid"]]
        self.commits.append([each["value"]["path"] for each in changes])
        return 200, {"commitUrl": f"{self.url}/a/b/commit/0", "commitOid": "0" * 40}, {}


def _ranged(request, data):
    start = int(re.match(r"bytes=(\d+)", request.headers.get("Range", "bytes=0"))[1])
    span = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}
    return (206, data[start:], span) if start else (200, data, {})
