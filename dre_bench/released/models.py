"""Saved models of earlier formats."""

import hashlib


def as_current_model(version: int, content: bytes) -> bytes:
    """What follows the first line. In format 1 that was the pickle alone."""
    if version > 1:
        return content
    body = b"{}\n" + content
    return hashlib.sha256(body).hexdigest().encode() + b"\n" + body
