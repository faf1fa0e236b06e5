"""Many clients at once against a Daemon, each checking every reply."""
import collections
import gzip
import http.client
import json
import random
from concurrent.futures import ThreadPoolExecutor

from support.harness import Metrics

PATHS = ["/metrics"] * 4 + ["/metrics.json", "/api/v1/benchmarks", "/api/v1/report", "/-/healthy"]


def check_reply(path, response):
    body = response.read()
    assert response.status == 200, body
    if response.getheader("Content-Encoding"):
        body = gzip.decompress(body)
    if path == "/metrics":
        assert Metrics(body.decode()).get("thpmon_bench_rounds_total") is not None
    elif path == "/-/healthy":
        assert body == b"thpmon is running.\n"
    else:
        assert json.loads(body)["schema"] == 1


def client(port, number, done):
    """Even numbers keep their connection, odd ones open a new one for each request."""
    chance, outcomes = random.Random(number), collections.Counter()
    link = http.client.HTTPConnection("127.0.0.1", port, 60)
    while not done(outcomes.total()):
        path = chance.choice(PATHS)
        try:
            link.request("GET", path, headers={"Accept-Encoding": chance.choice(["gzip", ""])})
            check_reply(path, link.getresponse())
            outcomes["good"] += 1
        except Exception as error:
            outcomes[f"{path}: {error!r}"] += 1
            link.close()
        if number % 2:
            link.close()
    link.close()
    return outcomes


def run_clients(port, count, done):
    """Each client asks until done(its requests so far). Counts "good" replies, and each error."""
    with ThreadPoolExecutor(count) as pool:
        return sum(pool.map(lambda number: client(port, number, done), range(count)),
                   collections.Counter())
