"""Python's two usual clients against the reference server on the given loopback port."""

import http.client
import sys

import requests

port = int(sys.argv[1])

connection = http.client.HTTPConnection("127.0.0.1", port)
sockets = set()
for method, target, body, expected in [
    ("GET", "/plaintext", None, b"Hello, World!"),
    ("HEAD", "/stream/10", None, b""),
    ("POST", "/", b"sent apart from its head", b"sent apart from its head"),
    ("POST", "/count", iter([b"in ", b"chunks"]), b"9"),
    ("GET", "/stream/200000", None, b"x" * 200000),
]:
    connection.request(method, target, body)
    assert connection.getresponse().read() == expected, target
    sockets.add(connection.sock)
assert len(sockets) == 1 and None not in sockets, "the connection is kept"

session = requests.Session()
session.trust_env = False
base = f"http://127.0.0.1:{port}"
assert session.get(f"{base}/users/caf é").text == "caf é"
assert session.get(f"{base}/cookie", cookies={"a": "1"}).text == "a=1\n"
records = [{"id": 1, "name": "é", "tags": []}]
assert session.post(f"{base}/json", json=records).json() == records
packed = session.get(f"{base}/bytes/100000")
assert (packed.headers["content-encoding"], len(packed.content)) == ("gzip", 100000)
assert session.post(f"{base}/refuse", data=b"x" * 20_000_000).status_code == 401
assert session.post(f"{base}/count", data=b"x" * 40_000_000).status_code == 413
print("all well")
