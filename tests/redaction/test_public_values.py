import base64
import random
import string
import uuid

import pytest

from upcanary.redaction.public_values import public_value


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NODE_OPTIONS", "--max-old-space-size=4096"),
        ("NODE_OPTIONS", "--require=/tmp/a1b2c3d4e5f6g7h8/hook.js --no-warnings"),
        ("PYTHONPATH", "src:/nix/store/0c7c96gikmzv87i7lv3vq5s1cmfjd6zf-tools/lib"),
        ("PATH", "C:\\Program Files\\nodejs;C:\\Python311"),
        ("LD_PRELOAD", "libjemalloc.so.2"),
        ("JAVA_TOOL_OPTIONS", "-Xmx512m"),
        ("API_URL", "https://eu-west-1.shop.example:8443/api/v2"),
        ("MODEL", "text-embedding-3-small"),
        ("REQUIRE_AUTH", "false"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "./keys/reader.json"),
        ("MAX_TOKENS", "4096"),
        ("API_KEY", "\0"),
    ],
)
def test_a_setting_is_kept_whole(name, value):
    assert public_value(name, value) == value


@pytest.mark.parametrize(
    ("name", "value", "public"),
    [
        ("DB_PASSWORD", "tea", "***"),
        ("pgpassword", "postgres", "***"),
        ("key", "tea", "***"),
        ("CARD_PIN", "4821", "***"),
        ("SHOP", "Tr0ub4dor&3", "***"),
        ("DATABASE_URL", "postgres://shop:tea@db.test/orders", "postgres://shop:***@db.test/orders"),
        ("DATABASE_URL", "postgres://shop:\0@db.test/orders", "postgres://shop:\0@db.test/orders"),
        ("DATABASE_DSN", "postgres://shop:tea@db.test/orders", "postgres://***@db.test***"),
        ("DATABASE_DSN", "postgres://shop:te/a@db.test/orders", "***"),
        ("HOOK", "https://shop.example/in/9f8a7b6c5d4e3f2a1b0c", "https://shop.example/in/***"),
        ("FLAGS", "--password tea --verbose", "--password *** --verbose"),
        ("HEADERS", '{"Authorization": "Bearer tea", "Accept": "*/*"}', '{"Authorization": "***", "Accept": "*/*"}'),
    ],
)
def test_a_secret_is_masked(name, value, public):
    assert public_value(name, value) == public


def test_random_keys_under_a_plain_name_are_masked():
    rng = random.Random(0)
    for _ in range(200):
        keys = (
            rng.randbytes(16).hex(),
            str(uuid.UUID(bytes=rng.randbytes(16))),
            base64.b64encode(rng.randbytes(32)).decode(),
            base64.urlsafe_b64encode(rng.randbytes(24)).decode(),
            "".join(rng.choices(string.ascii_letters, k=24)),
        )
        assert [key for key in keys if public_value("SHOP", key) != "***"] == []
