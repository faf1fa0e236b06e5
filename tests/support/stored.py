"""Writes days of history in the documented format."""
import datetime
import json
import socket

DAY = 86400
HOST = socket.gethostname()


def stamp(time):
    moment = datetime.datetime.fromtimestamp(time, datetime.timezone.utc)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.000Z")


def minute(time, stalls=0):
    record = {"time": stamp(time), "seconds": 60, "compaction_stalls_per_second": stalls / 60,
              "reclaim_stalls_per_second": 0, "thp_faults_per_second": 12.35,
              "thp_fallbacks_per_second": 0.15, "thp_collapses_per_second": 0.05,
              "memory_pressure_ratio": 0.0001, "thp_anon_bytes": (900 + int(time) % 977) << 21,
              "memory_available_bytes": 200 << 30, "unusable_free_ratio": 0.25}
    if stalls:
        task = {"comm": "postgres", "cgroup": "/system.slice/postgresql@15-main.service"}
        record["worst_stall"] = {"time": stamp(time + 7), "pid": 4242, **task, "order": 9,
                                 "kind": "compaction", "seconds": stalls / 1000}
        record["most_stalled"] = {**task, "seconds": stalls / 500}
    return record


def write_days(directory, records, /, part="", host=HOST, **origin):
    """Returns the files."""
    header = {"format": "thpmon-history", "version": 1, "host": host, **origin}
    days = {}
    for record in records:
        path = directory / f"thpmon-{record['time'][:10]}{part}.jsonl"
        days.setdefault(path, [header]).append(record)
    directory.mkdir(exist_ok=True)
    for path, lines in days.items():
        path.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    return list(days)
