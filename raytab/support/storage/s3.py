"""A client of S3, and of servers that are compatible with it.

It uses botocore because pyarrow writes in a multipart upload, which it does not abort when a part fails. The parts
would stay in the bucket, unlisted, with the private rows in them. Here each file is one PUT.
"""

import base64
import contextlib
import hashlib
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import botocore.config
import botocore.loaders
import botocore.session
from botocore import exceptions
from botocore.parsers import ResponseParserError
from pyarrow.fs import FileInfo, FileType

from raytab.support.storage.base import NoAnswerError, RefusedError, UnavailableError

# A URI's query takes the options that pyarrow defines. The last three have no effect here.
OPTIONS = (
    "region",
    "endpoint_override",
    "scheme",
    "tls_ca_file_path",
    "tls_ca_dir_path",
    "tls_verify_certificates",
    "allow_bucket_creation",
    "allow_bucket_deletion",
    "allow_delayed_open",
    "smart_defaults",
)
_CONFIG = botocore.config.Config(
    connect_timeout=10,
    read_timeout=60,
    retries={"total_max_attempts": 1},  # the caller retries, and says why
    # Many compatible servers reject the checksums that botocore would add.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_LOADER = botocore.loaders.create_loader()  # shared, so that the description of the API is parsed once
_NO_ANSWER = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.CredentialRetrievalError,  # the service that renews a role's credentials is down
    ResponseParserError,
)
_PASSING_CODES = {"BadDigest", "IncompleteBody", "OperationAborted", "RequestTimeout"}  # these come with a 4xx status


def _file_info(bucket: str, listed: Mapping[str, Any]) -> FileInfo:
    return FileInfo(f"{bucket}/{listed['Key']}", FileType.File, mtime=listed["LastModified"], size=listed["Size"])


class S3Client:
    """A client that needs only GetObject, PutObject, DeleteObject and ListBucket, on the paths that it is given."""

    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = options
        self._anonymous = False

    def read(self, path: str) -> bytes:
        with self._sorting_errors(), contextlib.closing(self._open(path)) as body:
            return body.read()

    def has(self, path: str) -> bool:
        # An error in reply to HEAD has no body, so a gateway's 404 would look like a missing file.
        try:
            with self._sorting_errors():
                self._open(path).close()
        except FileNotFoundError:
            return False
        return True

    def info(self, path: str) -> FileInfo | None:
        bucket, _, key = path.partition("/")
        with self._sorting_errors():
            return self._listed(bucket, key)

    def entries(self, folder: str) -> list[FileInfo]:
        bucket, _, prefix = f"{folder}/".partition("/")
        with self._sorting_errors():
            paginator = self._s3.get_paginator("list_objects_v2")
            pages = list(paginator.paginate(Bucket=bucket, Prefix=prefix, Delimiter="/"))
        entries = []
        for page in pages:
            for found in page.get("CommonPrefixes", ()):
                entries.append(FileInfo(f"{bucket}/{found['Prefix'][:-1]}", FileType.Directory))
            for found in page.get("Contents", ()):
                if not found["Key"].endswith("/"):  # other tools mark a folder with such a key
                    entries.append(_file_info(bucket, found))
        return entries

    def write(self, path: str, content: bytes) -> None:
        bucket, _, key = path.partition("/")
        digest = base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()
        request = {"Bucket": bucket, "Key": key, "Body": content, "ContentMD5": digest}
        with self._sorting_errors():
            try:
                self._s3.put_object(**request)
            except self._s3.exceptions.NoSuchBucket:
                if not self._is_on("allow_bucket_creation", default="false"):
                    raise
                self._create_bucket(bucket)
                self._s3.put_object(**request)

    def discard(self, path: str) -> None:
        bucket, _, key = path.partition("/")
        with self._sorting_errors(), contextlib.suppress(self._s3.exceptions.NoSuchKey):
            self._s3.delete_object(Bucket=bucket, Key=key)

    def _open(self, path: str) -> Any:
        """Return the stream of an object's content, or raise `FileNotFoundError`."""
        bucket, _, key = path.partition("/")
        try:
            return self._s3.get_object(Bucket=bucket, Key=key)["Body"]
        except exceptions.ClientError as error:
            code = error.response["Error"].get("Code")
            # A role that may not list the whole bucket can be denied a key that does not exist.
            if code == "NoSuchKey" or (code == "AccessDenied" and self._listed(bucket, key) is None):
                raise FileNotFoundError(f"there is no file s3://{path}") from None
            raise

    def _listed(self, bucket: str, key: str) -> FileInfo | None:
        listing = self._s3.list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1)
        return next((_file_info(bucket, found) for found in listing.get("Contents", ()) if found["Key"] == key), None)

    def _create_bucket(self, bucket: str) -> None:
        region = self._s3.meta.region_name
        place = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        self._s3.create_bucket(Bucket=bucket, **place)

    def _is_on(self, option: str, default: str) -> bool:
        return self._options.get(option, default).lower() in ("true", "1")

    @cached_property
    def _s3(self) -> Any:
        options = self._options
        session = botocore.session.Session()  # a new one, which finds the credentials as they are now
        session.register_component("data_loader", _LOADER)
        self._anonymous = session.get_credentials() is None  # a public bucket can still be read
        config = _CONFIG.merge(botocore.config.Config(signature_version=botocore.UNSIGNED if self._anonymous else None))
        endpoint = (
            options.get("endpoint_override")
            or os.environ.get("AWS_ENDPOINT_URL_S3")
            or os.environ.get("AWS_ENDPOINT_URL")
        )
        if endpoint and "://" not in endpoint:
            endpoint = f"{options.get('scheme', 'https')}://{endpoint}"
        authorities = options.get("tls_ca_file_path") or options.get("tls_ca_dir_path")
        verify = authorities if self._is_on("tls_verify_certificates", default="true") else False
        region = options.get("region") or os.environ.get("AWS_REGION") or session.get_config_variable("region")
        region = region or "us-east-1"  # AWS redirects a request to the bucket's own region
        return session.create_client("s3", region, endpoint_url=endpoint or None, verify=verify, config=config)

    @contextlib.contextmanager
    def _sorting_errors(self) -> Iterator[None]:
        try:
            yield
        except exceptions.ClientError as error:
            raise self._sorted(error) from None
        except _NO_ANSWER as error:
            raise NoAnswerError(str(error)) from None
        except (exceptions.BotoCoreError, ValueError) as error:  # the second is for a malformed endpoint
            raise RefusedError(str(error)) from None

    def _sorted(self, error: exceptions.ClientError) -> Exception:
        """Return the error of `base.py` that a server's reply amounts to."""
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        code = error.response["Error"].get("Code") or str(status)
        reason = f"{error.operation_name} got {code}: {error.response['Error'].get('Message')}"
        if status >= 500 and status != 501:
            return UnavailableError(reason)
        if status in (408, 429) or code in _PASSING_CODES:
            return UnavailableError(reason)
        if code == "404":  # S3 names its errors, so this is from a gateway with no server behind it
            return NoAnswerError(reason)
        if self._anonymous and status == 403:
            return RefusedError(f"{reason} (this machine has no AWS credentials)")
        return RefusedError(reason)
