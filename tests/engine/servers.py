"""Object storage on loopback that can be taken down, and that grants only the permissions in docs/storage.md."""

import contextlib
import json
import logging
import socket
import threading
from datetime import UTC, datetime
from urllib.parse import quote

from werkzeug import Request, Response
from werkzeug.serving import make_server


class Server:
    """A WSGI application that fails some requests, and passes the rest to `serve`."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.requests = []
        self.prefix = "team/"  # the only part of an S3 bucket that the role may use
        self.hides_missing_keys = False  # as AWS does from a role that may not list the whole bucket
        self.denied = set()  # methods, and "LIST"
        self.fail(0)

    def fail(self, count, how="503", when=lambda request: True):
        """Fail the next `count` requests for which `when` holds."""
        self.failures_left, self.how, self.when = count, how, when

    def __call__(self, environ, start_response):
        request = Request(environ)
        self.requests.append(request)
        if self.failures_left and self.when(request):
            self.failures_left -= 1
            return self.failure(request)(environ, start_response)
        return self.serve(request)(environ, start_response)

    def failure(self, request):
        request.get_data()
        if self.how == "cut":  # in the middle of a reply
            return Response(iter([b"half"]), headers={"Content-Length": "8"})
        if self.how == "silent":
            request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
            return Response()
        return Response("no backend", int(self.how))  # as a gateway would

    @contextlib.contextmanager
    def running(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = make_server("127.0.0.1", 0, self, threaded=True)
        self.address = f"127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield self
        server.shutdown()


class S3(Server):
    """moto, behind a role that is scoped to a prefix."""

    def __init__(self):
        from moto.server import create_backend_app

        super().__init__()
        self.moto = create_backend_app("s3")
        self.administrator = self.moto.test_client()
        self.administrator.put("/audits")

    def serve(self, request):
        key = request.path[1:].partition("/")[2]
        action = "LIST" if "list-type" in request.args else request.method
        allowed = (key or request.args.get("prefix", "")).startswith(self.prefix) and action not in self.denied
        if "AWS4-HMAC-SHA256 Credential=for-tests/" not in request.headers.get("Authorization", ""):
            return self.refusal(request, "InvalidAccessKeyId" if "Authorization" in request.headers else "AccessDenied")
        if not allowed:
            return self.refusal(request, "AccessDenied")
        reply = Response.from_app(self.moto, request.environ)
        if reply.status_code == 404 and b"NoSuchKey" in reply.data and self.hides_missing_keys:
            return self.refusal(request, "AccessDenied")
        return reply

    def refusal(self, request, code):
        request.get_data()
        return Response(f"<Error><Code>{code}</Code><Message>No.</Message></Error>", 403)

    def unfinished_uploads(self):
        return self.administrator.get("/audits?uploads").text.count("<Upload>")


class Gcs(Server):
    """The part of Google Cloud Storage's JSON API that an object admin may use, for the bucket `audits`."""

    def __init__(self):
        super().__init__()
        self.objects = {}

    def serve(self, request):
        _, _, rest = request.path.partition("/storage/v1/b/")
        bucket, is_for_objects, name = rest.partition("/o")
        name = name[1:] or request.args.get("name")
        action = request.method if name or request.method != "GET" else "LIST"
        content = request.get_data()
        if not is_for_objects or action in self.denied:
            return self.error(403, "The role does not allow it.")
        if bucket != "audits":
            return self.error(404, "The specified bucket does not exist.")
        if action == "LIST":
            return self.listing(request.args.get("prefix", ""), request.args.get("delimiter"))
        if action == "POST":  # a resumable upload begins
            name = name or json.loads(content)["name"]
            return Response(headers={"Location": f"{request.base_url}?name={quote(name)}"})
        if action == "PUT":
            self.objects[name] = content
        if name not in self.objects:
            return self.error(404, "No such object.")
        if action == "DELETE":
            del self.objects[name]
            return Response(status=204)
        return Response(self.objects[name] if request.args.get("alt") == "media" else json.dumps(self.facts(name)))

    def facts(self, name):
        now = datetime.now(UTC).isoformat()
        size = len(self.objects[name])
        return {"bucket": "audits", "name": name, "size": size, "generation": 1, "timeCreated": now, "updated": now}

    def listing(self, prefix, delimiter):
        below = [name.removeprefix(prefix) for name in sorted(self.objects) if name.startswith(prefix)]
        deeper = [name for name in below if delimiter and delimiter in name]
        items = [self.facts(prefix + name) for name in below if name not in deeper]
        prefixes = sorted({f"{prefix}{name.split('/')[0]}/" for name in deeper})
        return Response(json.dumps({"items": items, "prefixes": prefixes}))

    def error(self, status, message):
        return Response(json.dumps({"error": {"code": status, "message": message}}), status)
