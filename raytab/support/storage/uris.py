"""Choosing the client for a URI."""

from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import pyarrow.fs

from raytab.support.errors import InputError
from raytab.support.storage.arrow import ArrowClient, DiskClient
from raytab.support.storage.base import Client


def client_for(uri: str) -> tuple[Client, str]:
    """Return a client of the storage that a URI names, and the path within it. A URI with a password is refused."""
    try:
        parts = urlsplit(uri)
    except ValueError as error:
        raise InputError(f"cannot use a URI: {error}") from None
    if parts.password:
        raise InputError("a URI is shown in logs and results, so give its credentials in the environment instead")
    options = dict(parse_qsl(parts.query))
    if parts.scheme == "s3":
        from raytab.support.storage import s3  # botocore is slow to import

        unknown = sorted(options.keys() - s3.OPTIONS)
        if unknown:
            raise InputError(f"cannot use {uri}: S3 has no option '{unknown[0]}'")
        bucket = parts.netloc.rpartition("@")[2]
        return s3.S3Client(options), f"{bucket}{unquote(parts.path)}".rstrip("/")
    complete = uri
    if parts.scheme in ("gs", "gcs"):
        query = urlencode({"retry_limit_seconds": "1"} | options)  # or pyarrow retries for minutes, in silence
        complete = parts._replace(path=quote(parts.path, safe="/%"), query=query).geturl()
    try:
        filesystem, path = pyarrow.fs.FileSystem.from_uri(complete)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot use {uri}: {error}") from None
    return DiskClient() if isinstance(filesystem, pyarrow.fs.LocalFileSystem) else ArrowClient(filesystem), path
