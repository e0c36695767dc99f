"""What `hashlib` lacks in an interpreter that has no OpenSSL."""

import hashlib
import hmac


def pbkdf2_hmac(
    hash_name: str, password: bytes, salt: bytes, iterations: int, dklen: int | None = None
) -> bytes:
    if iterations < 1 or (dklen is not None and dklen < 1):
        raise ValueError("iterations and dklen must be at least 1")
    keyed = hmac.new(bytes(password), digestmod=hash_name)
    size, key = keyed.digest_size, b""
    while len(key) < (dklen or size):
        last, block = bytes(salt) + (len(key) // size + 1).to_bytes(4), 0
        for _ in range(iterations):
            step = keyed.copy()
            step.update(last)
            last = step.digest()
            block ^= int.from_bytes(last)
        key += block.to_bytes(size)
    return key[: dklen or size]


def install() -> None:
    vars(hashlib).setdefault("pbkdf2_hmac", pbkdf2_hmac)
