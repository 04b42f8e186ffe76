"""A store in a bucket of MinIO, or of any other S3 service."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import urllib3
from minio.error import MinioException, S3Error
from minio.helpers import check_bucket_name

from spinperc_core.errors import InputError, NotFoundError, StoreError, UnavailableError
from spinperc_core.settings import Settings
from spinperc_core.store.base import Store, checked
from spinperc_core.store.s3_client import BUSY, s3_client

_ONE_PART = 1 << 30  # a killed multipart upload would leave its parts behind
_CHECK_KEYS = "check SPINPERC_S3_ACCESS_KEY and SPINPERC_S3_SECRET_KEY"
_CHECK_TOKEN = "renew the keys and SPINPERC_S3_SESSION_TOKEN"
_REFUSALS = {
    "InvalidAccessKeyId": _CHECK_KEYS,
    "SignatureDoesNotMatch": _CHECK_KEYS,
    "ExpiredToken": _CHECK_TOKEN,
    "InvalidToken": _CHECK_TOKEN,
    "InvalidTokenId": _CHECK_TOKEN,
    "AccessDenied": "they need s3:GetBucketLocation, s3:ListBucket, s3:GetObject, s3:PutObject "
    "and s3:DeleteObject, and s3:CreateBucket if the bucket is missing",
}


class S3Store(Store):
    def __init__(self, settings: Settings) -> None:
        assert settings.s3_endpoint
        self.address = f"{settings.s3_endpoint.host}:{settings.s3_endpoint.port}"
        self.bucket = settings.s3_bucket
        try:
            check_bucket_name(self.bucket)
        except ValueError as error:
            raise InputError(f"SPINPERC_S3_BUCKET: {error}") from None
        self.client = s3_client(self.address, settings)

    def get(self, key: str) -> bytes:
        with self._explained(key), self.client.get_object(self.bucket, checked(key)) as response:
            return response.read()

    def put(self, key: str, data: bytes) -> None:
        def upload() -> None:
            body = io.BytesIO(data)
            self.client.put_object(self.bucket, checked(key), body, len(data), part_size=_ONE_PART)

        with self._explained(key):
            try:
                upload()
            except S3Error as error:
                if error.code != "NoSuchBucket":
                    raise
                self._make_bucket()
                upload()

    def delete(self, key: str) -> None:
        try:
            with self._explained(key):
                self.client.remove_object(self.bucket, checked(key))
        except NotFoundError:
            return

    def list(self, folder: str) -> Iterator[tuple[str, int]]:
        try:
            with self._explained(folder):
                prefix = f"{checked(folder)}/"
                for entry in self.client.list_objects(self.bucket, prefix, recursive=True):
                    yield str(entry.object_name), int(entry.size or 0)
        except NotFoundError:
            return

    def _make_bucket(self) -> None:
        try:
            self.client.make_bucket(self.bucket)
        except S3Error as error:
            if error.code != "BucketAlreadyOwnedByYou":  # another service was first
                raise

    @contextmanager
    def _explained(self, key: str) -> Iterator[None]:
        store = f"the store at {self.address}"
        try:
            yield
        except S3Error as error:
            if error.code in ("NoSuchKey", "NoSuchBucket"):
                raise NotFoundError(f"{key} is not in the store") from None
            if error.code in _REFUSALS:
                raise StoreError(
                    f"{store} refused the credentials for the bucket {self.bucket} ({error.code}); "
                    f"{_REFUSALS[error.code]}"
                ) from None
            kind = UnavailableError if error.response.status in BUSY else StoreError
            raise kind(f"{store} failed: {error.message} ({error.code})") from None
        except MinioException as error:  # an answer that is not S3's, such as a gateway's
            raise UnavailableError(f"{store} failed: {error!s:.200}") from None
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", None) or error
            raise UnavailableError(f"{store} cannot be reached ({type(cause).__name__})") from None
