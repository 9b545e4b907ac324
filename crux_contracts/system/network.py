"""What an address says of where a machine is."""

import ipaddress


def is_loopback(host: str) -> bool:
    """No name is looked up: only `localhost` is taken at its word."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
