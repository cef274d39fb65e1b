import random

import pytest

from faultwright.syntax.image_names import checked_digest, checked_url, without_query

DIGEST = "0123456789abcdef" * 4


@pytest.mark.parametrize("pasted", [DIGEST.upper(), f"sha256:{DIGEST}", f"\xa0SHA256: {DIGEST}\r\n"])
def test_a_digest_is_taken_as_people_paste_it(pasted):
    assert checked_digest(pasted) == DIGEST


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ("sha256:", "empty"),
        (DIGEST[:-1], "this has 63"),
        (DIGEST[:32], "MD5"),
        (DIGEST[:40], "commit"),
        (f"{DIGEST}  image.bin", "without the file's name"),
        ("47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=", "base64"),
        ("$DIGEST", r"'\$' is not a hexadecimal digit"),
    ],
)
def test_another_digest_is_refused_with_its_cause(pasted, cause):
    with pytest.raises(ValueError, match=cause):
        checked_digest(pasted)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://ci:secret@images.invalid/a", "user or a password"),
        ("https://secret@images.invalid/a", "user or a password"),
        ("https://ci:secret/x@images.invalid/a", "host or port"),
        ("https://[secret/a", "host or port"),
        ("https:///a?secret", "no host"),
        ("s3://bucket/a?secret", "and not s3:"),
        ("images.invalid/a?secret", "must start with https://"),
        ("https://images.invalid/a b?secret", "%20"),
        ("https://images.invalid/a\nb?secret", "control character"),
        ("file://host/secret", "file:///PATH"),
    ],
)
def test_a_refused_url_is_not_repeated(url, cause):
    with pytest.raises(ValueError, match=cause) as refused:
        checked_url(url)
    assert "secret" not in str(refused.value)


def test_no_accepted_url_shows_what_follows_its_path():
    rng, accepted = random.Random(1), 0
    pieces = ["a", "/", ":", "@", "%2F", "[", "]", "\\", "80", ";", "?", "#", "é", "\ud800", "\t"]
    for _ in range(3000):
        url = f"https://{''.join(rng.choices(pieces, k=rng.randrange(5)))}{rng.choice('?#')}secret"
        try:
            shown = without_query(checked_url(url))
        except ValueError:
            continue
        accepted += 1
        assert url.startswith(shown) and b"secret" not in shown.encode()
    assert accepted > 100
