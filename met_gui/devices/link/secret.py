"""Each end proves that it knows the shared secret, without sending it."""

import hmac
import ipaddress
import os
import secrets
from typing import Literal

SECRET_VARIABLE = "MET_SECRET"
Side = Literal["met", "device"]


def secret_from_environment() -> str:
    return os.environ.get(SECRET_VARIABLE, "")


def is_loopback(numeric_host: str) -> bool:
    return ipaddress.ip_address(numeric_host).is_loopback


def new_nonce() -> str:
    return secrets.token_hex(16)


def proof(secret: str, side: Side, nonce: str, challenge: str) -> str:
    """The side is part of it, so that neither end's proof can be played back as the other's."""
    key = secret.encode(errors="surrogateescape")
    return hmac.new(key, f"{side}:{nonce}:{challenge}".encode(), "sha256").hexdigest()


def is_proof(offered: str, secret: str, side: Side, nonce: str, challenge: str) -> bool:
    return hmac.compare_digest(offered.encode(), proof(secret, side, nonce, challenge).encode())
