"""A real Dask cluster of two workers on 127.0.0.1. Prints its address, and ends when its input closes."""

import sys


def keep_to_loopback(event, arguments):
    """Left to its defaults, Dask finds its own address by way of an outside one. This refuses before the call."""
    if (
        event in ("socket.bind", "socket.connect")
        and isinstance(arguments[1], tuple)
        and arguments[1][0] != "127.0.0.1"
    ):
        raise RuntimeError(f"{event} {arguments[1]}")


sys.addaudithook(keep_to_loopback)  # the workers import this file too

if __name__ == "__main__":
    from distributed import LocalCluster

    place = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_port": 0, "dashboard_address": None}
    no_dashboards = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=no_dashboards, **place) as cluster:
        print(cluster.scheduler_address, flush=True)
        sys.stdin.read()
