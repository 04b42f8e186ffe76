"""How an S3 service is reached: the credentials, the time limits and the retries."""

from typing import Any

import urllib3
from minio import Minio
from minio.credentials import Credentials, IamAwsProvider, Provider, StaticProvider

from spinperc_core.errors import InputError, UnavailableError
from spinperc_core.settings import Settings

BUSY = (429, 500, 502, 503, 504)  # statuses that ask for another try; SlowDown is a 503

_CONNECT_SECONDS, _SILENCE_SECONDS = 3, 30
_PIECE_BYTES = 1 << 16

# A busy store gets about 15 s, and one that is gone is reported at once.
_RETRIES = urllib3.Retry(
    total=6,
    connect=1,
    read=1,
    other=1,
    status_forcelist=BUSY,
    backoff_factor=0.25,
    backoff_jitter=0.1,
    respect_retry_after_header=False,
    raise_on_status=False,
)


def s3_client(address: str, settings: Settings) -> Minio:
    endpoint = settings.s3_endpoint
    assert endpoint
    form = (
        "SPINPERC_S3_ENDPOINT names the service alone, as in https://s3.eu-west-1.amazonaws.com; "
        "the bucket goes in SPINPERC_S3_BUCKET, and the region in SPINPERC_S3_REGION"
    )
    if (endpoint.path or "").strip("/"):
        raise InputError(f"the endpoint has the path {endpoint.path}: {form}")
    # The SDK's own pool waits five minutes, five times over, for a store that is gone.
    timeout = urllib3.Timeout(connect=_CONNECT_SECONDS, read=_SILENCE_SECONDS)
    pool = _Pool(maxsize=32, timeout=timeout, retries=_RETRIES)
    credentials = _credentials(settings, pool)
    try:
        return Minio(
            address,
            credentials=credentials,
            secure=endpoint.scheme == "https",
            region=settings.s3_region,
            http_client=pool,
        )
    except ValueError as error:
        raise InputError(f"{error}: {form}") from None


def _credentials(settings: Settings, pool: urllib3.PoolManager) -> Provider:
    access, secret, token = (
        value.get_secret_value() if value else ""
        for value in (settings.s3_access_key, settings.s3_secret_key, settings.s3_session_token)
    )
    if access and secret:
        return StaticProvider(access, secret, token or None)
    if settings.s3_role:
        return _Role(http_client=pool)
    raise InputError(
        "SPINPERC_S3_ENDPOINT needs SPINPERC_S3_ACCESS_KEY and SPINPERC_S3_SECRET_KEY too, "
        "or else SPINPERC_S3_ROLE=true"
    )


class _Role(IamAwsProvider):
    """The role of a pod, a container or an instance. Its keys are renewed as they expire."""

    def retrieve(self) -> Credentials:
        try:
            return super().retrieve()
        except (KeyError, OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            # The error's own words may quote a URL that holds the pod's identity token.
            raise UnavailableError(
                f"SPINPERC_S3_ROLE is set, but this machine was given no role's credentials "
                f"({type(error).__name__})"
            ) from None


class _Pool(urllib3.PoolManager):
    """Lets an upload last for as long as it moves.

    urllib3 gives each write the time meant for connecting, and makes one write of all the bytes.
    """

    def urlopen(self, method: str, url: str, redirect: bool = True, **options: Any) -> Any:  # type: ignore[override]
        if (body := options.get("body")) and isinstance(body, bytes):
            whole, starts = memoryview(body), range(0, len(body), _PIECE_BYTES)
            pieces = [whole[start : start + _PIECE_BYTES] for start in starts]
            options |= {"body": pieces, "timeout": _SILENCE_SECONDS}
        return super().urlopen(method, url, redirect, **options)
