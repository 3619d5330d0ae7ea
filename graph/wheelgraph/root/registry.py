"""Where an OCI image is read from: a registry, a layout folder or an archive of one."""

from __future__ import annotations

import ipaddress
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

import requests

from wheelgraph.errors import InputError, UnreachableError
from wheelgraph.index.downloads import Downloads

DIGEST = r"sha256:[0-9a-f]{64}"
_TAG = r"\w[\w.-]{0,127}"
_REMOTE = re.compile(
    rf"(?:(?P<host>localhost|[\w-]+(?:\.[\w-]+)+|\[[0-9a-f:]+\]|[\w-]+(?=:\d+/))(?P<port>:\d+)?/)?"
    rf"(?P<name>[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*)(?::(?P<tag>{_TAG}))?",
    re.ASCII,
)
_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_FORMS = "write `registry/name:tag`, `registry/name@sha256:HEX`, `oci:FOLDER` or `oci-archive:FILE`"
_TIMEOUT = (15, 60)
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Reference:
    place: Registry | Layout
    tag: str | None
    digest: str | None


def parse_reference(text: str, project_directory: Path, downloads: Downloads) -> Reference:
    pinned = re.fullmatch(rf"(.*)@({DIGEST})", text)
    rest, digest = (pinned[1], pinned[2]) if pinned else (text, None)
    transport, _, path = rest.partition(":")
    if transport in ("oci", "oci-archive") and path:
        tag = ""
        if not (project_directory / path).exists():
            path, _, tag = path.partition(":")
        return Reference(Layout(project_directory / path), tag or None, digest)
    if not (match := _REMOTE.fullmatch(rest.removeprefix("docker://"))):
        raise InputError(f"cannot read the image reference {text!r}", _FORMS)
    host, name = (match["host"] or "docker.io") + (match["port"] or ""), match["name"]
    if host in ("docker.io", "index.docker.io"):
        host, name = "registry-1.docker.io", name if "/" in name else f"library/{name}"
    return Reference(Registry(host, name, downloads), match["tag"] or "latest", digest)


class Layout:
    """A folder in the OCI image layout, or a tar file of one."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def manifest(self, name: str | None) -> Iterator[bytes]:
        """A manifest by digest; otherwise the layout's index, which lists its tags."""
        by_digest = name and re.fullmatch(DIGEST, name)
        return self.blob(name) if name and by_digest else self._read("index.json")

    def blob(self, digest: str) -> Iterator[bytes]:
        return self._read(f"blobs/{digest.replace(':', '/')}")

    def _read(self, name: str) -> Iterator[bytes]:
        try:
            if self._path.is_dir():
                with (self._path / name).open("rb") as file:
                    yield from _chunks(file)
                return
            with tarfile.open(self._path) as tar:
                member = next((it for it in tar if it.name.removeprefix("./") == name), None)
                if member is None or (content := tar.extractfile(member)) is None:
                    raise tarfile.ReadError("it has no such file")
                yield from _chunks(content)
        except (OSError, EOFError, KeyError, tarfile.TarError) as error:
            reason = getattr(error, "strerror", None) or str(error).partition(":\n")[0]
            raise InputError(
                f"cannot read {name} of the image at {self._path}: {reason}",
                "save the image in the OCI layout, as `skopeo copy docker://IMAGE oci:FOLDER` does",
            ) from None


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(_CHUNK), b"")


class Registry:
    """One repository behind the distribution API, read anonymously."""

    def __init__(self, host: str, name: str, downloads: Downloads) -> None:
        scheme = "http" if _is_loopback(f"//{host}") else "https"
        self._base = f"{scheme}://{host}/v2/{name}"
        self._name, self._downloads, self._token = name, downloads, ""

    def manifest(self, name: str | None) -> Iterator[bytes]:
        return self._read(f"{self._base}/manifests/{name}", ", ".join(_MANIFEST_TYPES))

    def blob(self, digest: str) -> Iterator[bytes]:
        return self._read(f"{self._base}/blobs/{digest}", "*/*")

    def _read(self, url: str, accept: str) -> Iterator[bytes]:
        if self._downloads.offline:
            raise UnreachableError(
                f"{url} is not in the cache, and this run is offline",
                "run `wheelgraph fetch` with the network on",
            )
        try:
            response = self._get(url, accept)
            if response.status_code == requests.codes.unauthorized:
                response.close()
                self._token = self._new_token(response.headers.get("WWW-Authenticate", ""))
                response = self._get(url, accept)
            with response:
                if not response.ok:
                    raise _refusal(url, response)
                yield from response.iter_content(_CHUNK)
        except requests.RequestException as error:
            raise UnreachableError(
                f"cannot read {url}: {type(error).__name__}",
                "check the registry's name, the network and any proxy, or use `oci:FOLDER`",
            ) from error

    def _get(self, url: str, accept: str) -> requests.Response:
        headers = {"Accept": accept, "Accept-Encoding": "identity"}
        # As `auth`, so that a .netrc entry cannot replace it. Redirects to other hosts drop it.
        auth = self._sign if self._token else None
        session = self._downloads.session
        return session.get(url, headers=headers, auth=auth, stream=True, timeout=_TIMEOUT)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _new_token(self, challenge: str) -> str:
        """An anonymous token, or none if the registry does not hand them out."""
        fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        realm = fields.get("realm", "")
        local = _is_loopback(self._base) and _is_loopback(realm)
        if not challenge.lower().startswith("bearer") or not (local or realm[:8] == "https://"):
            return ""
        query = {"service": fields.get("service"), "scope": f"repository:{self._name}:pull"}
        with self._downloads.session.get(realm, params=query, timeout=_TIMEOUT) as response:
            if not response.ok:
                raise _refusal(realm, response)
            answer = response.json()
        token = isinstance(answer, dict) and (answer.get("token") or answer.get("access_token"))
        return token if isinstance(token, str) and re.fullmatch(r"[!-~]+", token) else ""


def _refusal(url: str, response: requests.Response) -> UnreachableError:
    fixes = {
        401: "check the image's name; save a private image with skopeo and use `oci:FOLDER`",
        404: "check the image's name and tag",
    }
    status = response.status_code
    fix = fixes.get(401 if status == requests.codes.forbidden else status, "try again later")
    return UnreachableError(f"{url} answered {status} {response.reason}", fix)


def _is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
