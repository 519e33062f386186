"""Enrolment codes, which people type, and tokens, which cars keep. The database holds only their hashes."""

import hashlib
import hmac
import re
import secrets

# Crockford's base 32, which has no letter that looks like a digit.
_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LOOKALIKES = str.maketrans("OIL", "011")


def new_code() -> str:
    """80 random bits in four groups."""
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(4))


def new_token() -> str:
    return secrets.token_urlsafe(32)


def next_token(token: str, salt: str) -> str:
    """The same however often it is asked for, so that no late or repeated request can void the one that a car kept."""
    return hmac.new(token.encode(), salt.encode(), "sha256").hexdigest()


def hash_code(code: str) -> str:
    """Letter case, dashes and spaces do not matter."""
    return hash_token(re.sub(r"[\W_]", "", code).upper().translate(_LOOKALIKES))


def hash_token(token: str) -> str:
    # Unlike a password, a random secret needs no salt and no slow hash.
    return hashlib.sha256(token.encode()).hexdigest()
