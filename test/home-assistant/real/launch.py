"""Runs Home Assistant on loopback, with only the integrations that its configuration lists.

Usage: launch.py CONFIG_FOLDER
"""

import sys

from homeassistant import bootstrap, runner
from homeassistant.components.network import util

# The `hass` command always adds the frontend, analytics, backups and more, some of which go online.
bootstrap.DEFAULT_INTEGRATIONS.clear()
bootstrap.CRITICAL_INTEGRATIONS.clear()
bootstrap.DEFAULT_INTEGRATIONS_RECOVERY_MODE.clear()
# It would learn its own address by connecting a socket to a public one.
util.async_get_source_ip = lambda target_ip: "127.0.0.1"


def keep_to_loopback(event: str, args: tuple) -> None:
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        host = args[1][0] if isinstance(args[1], tuple) else "127.0.0.1"
    elif event == "socket.getaddrinfo":
        host = args[0]
    else:
        return
    if host != "127.0.0.1":
        print(f"Refused {event} for {host}", file=sys.stderr, flush=True)
        raise PermissionError(f"{event} for {host}")


sys.addaudithook(keep_to_loopback)
sys.exit(runner.run(runner.RuntimeConfig(config_dir=sys.argv[1], skip_pip=True, log_no_color=True)))
