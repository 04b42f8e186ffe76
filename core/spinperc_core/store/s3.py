"""A store in a bucket of MinIO, or of any other S3 service."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import urllib3
from minio import Minio
from minio.error import MinioException, S3Error
from minio.helpers import check_bucket_name

from spinperc_core.errors import InputError, NotFoundError, StoreError, UnavailableError
from spinperc_core.settings import Settings
from spinperc_core.store.base import Store, checked

_ONE_PART = 1 << 30  # a killed multipart upload would leave its parts behind
_REFUSALS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "AccessDenied")


class S3Store(Store):
    def __init__(self, settings: Settings) -> None:
        endpoint, access, secret = (
            settings.s3_endpoint,
            settings.s3_access_key,
            settings.s3_secret_key,
        )
        if not (endpoint and access and secret):
            raise InputError(
                "SPINPERC_S3_ENDPOINT needs SPINPERC_S3_ACCESS_KEY and SPINPERC_S3_SECRET_KEY too"
            )
        self.address = f"{endpoint.host}:{endpoint.port}"
        self.bucket = settings.s3_bucket
        try:
            check_bucket_name(self.bucket)
        except ValueError as error:
            raise InputError(f"SPINPERC_S3_BUCKET: {error}") from None
        # The SDK's own pool waits five minutes, five times over, for a store that is gone.
        pool = urllib3.PoolManager(
            maxsize=32,
            timeout=urllib3.Timeout(connect=3, read=30),
            retries=urllib3.Retry(total=1, backoff_factor=0.2),
        )
        self.client = Minio(
            self.address,
            access_key=access.get_secret_value(),
            secret_key=secret.get_secret_value(),
            secure=endpoint.scheme == "https",
            region=settings.s3_region,
            http_client=pool,
        )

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
                    "check SPINPERC_S3_ACCESS_KEY and SPINPERC_S3_SECRET_KEY"
                ) from None
            kind = UnavailableError if error.response.status in (500, 503) else StoreError
            raise kind(f"{store} failed: {error.message} ({error.code})") from None
        except (urllib3.exceptions.HTTPError, MinioException) as error:
            cause = getattr(error, "reason", None) or error
            raise UnavailableError(f"{store} cannot be reached ({type(cause).__name__})") from None
