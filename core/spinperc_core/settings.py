"""Where things are and how to get in, from SPINPERC_* environment variables."""

import secrets
from pathlib import Path

from filelock import FileLock
from pydantic import AnyHttpUrl, Field, FilePath, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from spinperc_core.errors import InputError

SERVICES = ("sampler", "clusters", "pca", "dann")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SPINPERC_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: Path.home() / ".spinperc")

    s3_endpoint: AnyHttpUrl | None = None
    s3_bucket: str = "spinperc"
    s3_region: str | None = None
    s3_access_key: SecretStr | None = None
    s3_secret_key: SecretStr | None = None
    s3_session_token: SecretStr | None = None
    s3_role: bool = Field(False, description="with no keys, sign in as the machine's AWS role")

    # gRPC targets, for clients
    sampler_address: str | None = None
    clusters_address: str | None = None
    pca_address: str | None = None
    dann_address: str | None = None

    token: SecretStr | None = None
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    tls_ca: FilePath | None = None

    queue: int = Field(32, ge=0, description="calls that may wait in a service")
    fan_out: int = Field(4, ge=1, description="points that a flow works on at once")
    patience_seconds: float = Field(120, ge=0, description="how long a flow waits for a service")
    drain_seconds: float = Field(25, ge=0, description="time for calls to finish after SIGTERM")

    def credential(self) -> str:
        """What calls must carry: SPINPERC_TOKEN, or else this home's own."""
        return self.token.get_secret_value() if self.token else self.secret("token")

    def secret(self, name: str) -> str:
        """A secret of this home, generated on first use and readable by its owner alone."""
        folder = self.home / "secrets"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = folder / name
        with FileLock(folder / ".lock"):
            path.touch(mode=0o600)
            if not path.read_text():
                path.write_text(secrets.token_hex(20))
            return path.read_text().strip()


def load_settings() -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"SPINPERC_{str(first['loc'][0]).upper()}: {first['msg']}") from None
    return settings.model_copy(update={"home": settings.home.expanduser().absolute()})
