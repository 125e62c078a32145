"""Where the coordinators are, and how to be let in."""

import os
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from ._errors import InvalidRequest

FilePath = str | os.PathLike[str]

DEFAULT_SERVER = "http://127.0.0.1:7070"
DEFAULT_PORTS = {"": 7070, "http": 80, "https": 443}


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    tls: bool

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}"


def setting(given: FilePath | None, variable: str) -> str:
    """The argument, or else the environment variable, without the space around it."""
    return (os.environ.get(variable, "") if given is None else os.fspath(given)).strip()


def parse_addresses(server: str | Sequence[str] | None) -> list[Address]:
    if server is None:
        server = setting(None, "SOLOIST_SERVER") or DEFAULT_SERVER
    text = server if isinstance(server, str) else ",".join(server)
    if "@" in text:  # Checked first, because the other messages repeat the address.
        raise InvalidRequest("a server address takes no user name or password; use a token")
    addresses = [_parse_address(part.strip()) for part in text.split(",") if part.strip()]
    if not addresses:
        raise InvalidRequest("no server address is given")
    return list(dict.fromkeys(addresses))


def _parse_address(typed: str) -> Address:
    try:
        if re.search(r"\s", typed):
            raise ValueError("expected HOST:PORT, with commas between several")
        url = urlsplit(typed if "://" in typed else f"//{typed}")
        if url.scheme not in DEFAULT_PORTS:
            raise ValueError("a coordinator's URL starts with http:// or https://")
        if url.path.strip("/") or url.query or url.fragment:
            raise ValueError("a coordinator's URL has no path")
        if not url.hostname:
            raise ValueError("expected HOST:PORT")
        if url.port == 0:
            raise ValueError("the port must be a number from 1 to 65535")
        host = url.hostname.encode("idna").decode()
        return Address(host, url.port or DEFAULT_PORTS[url.scheme], url.scheme == "https")
    except ValueError as cause:
        raise InvalidRequest(f"server address {typed!r}: {cause}") from None


def tls_context(addresses: list[Address], ca: str, cert: str, key: str) -> ssl.SSLContext | None:
    if bool(cert) != bool(key):
        raise InvalidRequest("a TLS client certificate and its key must be given together")
    plain = [address for address in addresses if not address.tls]
    if plain and (ca or cert):
        # Whoever gives certificates does not expect the token to travel in the clear.
        raise InvalidRequest(f"TLS files are given, but {plain[0]} does not start with https://")
    if plain == addresses:
        return None
    files = ca
    try:
        context = ssl.create_default_context(cafile=ca or None)
        if cert:
            files = f"{cert} with {key}"
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(cert, key, password="")
    except OSError as cause:
        raise InvalidRequest(f"cannot use {files} for TLS: {cause}") from None
    # Python 3.13 turns this on. It refuses home-made authorities that the other clients accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["h2"])
    return context


def authorization(token: str) -> dict[str, str]:
    if not (token.isascii() and token.isprintable()):
        raise InvalidRequest("the token must be printable ASCII")
    return {"authorization": f"Bearer {token}"} if token else {}
