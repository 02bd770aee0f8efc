import pytest

from upcanary.classify.error_causes import outside_cause

MESSAGES = {
    "credentials": [
        "401 Unauthorized: missing API key",
        "Request failed with status code 403",
        "Client error '403 Forbidden' for url",
        '{"error": "invalid_auth"}',
        "Bad credentials",
        "Incorrect API key provided",
        "The access token has expired",
        "Error: invalid token",
        "SHOP_API_TOKEN environment variable is not set",
        "KeyError: 'SHOP_SECRET'",
        "password authentication failed for user a",
    ],
    "rate-limit": ["HTTP 429", "403 Forbidden: API rate limit exceeded", "You exceeded your current quota"],
    "unreachable": [
        "connect ECONNREFUSED 127.0.0.1:5432",
        "getaddrinfo ENOTFOUND shop.test",
        "TypeError: fetch failed",
        "502 Bad Gateway",
        "upstream request timeout",
        "Request timed out",
        "[SSL: CERTIFICATE_VERIFY_FAILED]",
        "frame\n" * 5000 + "ConnectionError",
    ],
    None: [
        "",
        "Access denied - path outside allowed directories",
        "Order 401 not found",
        "Error: 503 not found",
        "Expected 1 row but the query returned 429 rows",
        "Invalid arguments: unexpected token",
        "Invalid token at position 4",
        "unknown parameter api_key",
        "1 validation error: api_key is required",
        "Invalid page token",
        "Missing PRIMARY_KEY",
        "timeout must be a number",
        "EACCES: permission denied",
        "HTTP 500 Internal Server Error",
        "HTTP 404",
        "Cannot read properties of undefined (reading 'unauthorized')",
        "MCP error -32001: Request timed out",
    ],
}


@pytest.mark.parametrize("cause", MESSAGES)
def test_messages(cause):
    assert [message for message in MESSAGES[cause] if outside_cause(message, {"id": 1}) != cause] == []


@pytest.mark.parametrize(
    ("message", "arguments", "cause"),
    [
        ("No match for 'Rate limit exceeded'", {"filter": {"any": ["rate limit exceeded"]}}, None),
        ("No page for code 503", {"code": 503}, None),
        ("401 Unauthorized", {"id": 401}, "credentials"),
        ("Search for 'ECONNRESET' failed: HTTP 502", {"q": "ECONNRESET"}, "unreachable"),
    ],
)
def test_an_echo_of_the_arguments_is_no_evidence(message, arguments, cause):
    assert outside_cause(message, arguments) == cause
