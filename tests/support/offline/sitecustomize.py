"""Blocks and logs external connections in processes that use `build_offline_environment`."""

import os
import sys

LOCAL_HOSTS = (None, "", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::")


def block_external_hosts(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in LOCAL_HOSTS:
        with open(os.environ["BLOCKED_HOSTS_LOG"], "a") as log_file:  # noqa: PTH123
            print(host, file=log_file)
        raise OSError(f"tests may not contact {host}")


sys.addaudithook(block_external_hosts)
