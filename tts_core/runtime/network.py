"""The network interface on which gloo listens.

gloo gives the other ranks the address that this host's name resolves to. If the name does not resolve, or resolves to
loopback as on Debian, ranks on other hosts would connect to themselves. NCCL skips loopback by itself.
"""

import fcntl
import ipaddress
import logging
import os
import socket
import struct
from contextlib import suppress

from torch.distributed import Store

_SIOCGIFADDR = 0x8915  # Linux's request for an interface's IPv4 address

log = logging.getLogger(__name__)


def choose_gloo_interface(store: Store, rank: int, size: int) -> None:
    """Sets GLOO_SOCKET_IFNAME if the job spans hosts and gloo's own choice would fail. All ranks must call this."""
    address = _own_address_towards(os.environ["MASTER_ADDR"])
    store.set(f"address/{rank}", address)
    if os.environ.get("GLOO_SOCKET_IFNAME") or _host_name_is_usable():
        return
    if not address:  # on rank 0's host even MASTER_ADDR may resolve to loopback, so use the route to another rank
        others = (store.get(f"address/{other}").decode() for other in range(size))
        address = next(filter(None, map(_own_address_towards, filter(None, others))), "")
    if not address:  # all ranks are on this host
        return
    if interface := _interface_of(address):
        os.environ["GLOO_SOCKET_IFNAME"] = interface
    else:
        log.warning("if the ranks cannot connect, set GLOO_SOCKET_IFNAME to the interface that has %s", address)


def _own_address_towards(host: str) -> str:
    """Returns this host's address on the route to `host`, or "" if there is no route or it is over loopback."""
    for family, address in _addresses_of(host):
        with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect((address, 1))  # which only looks up the route, and sends nothing
            own = probe.getsockname()[0]
            return "" if ipaddress.ip_address(own).is_loopback else own
    return ""


def _host_name_is_usable() -> bool:
    """Returns whether gloo would choose a non-loopback address. It takes the host name's first bindable address."""
    for family, address in _addresses_of(socket.gethostname()):
        with suppress(OSError), socket.socket(family) as probe:
            probe.bind((address, 0))
            return not ipaddress.ip_address(address).is_loopback
    return False


def _addresses_of(host: str) -> list[tuple[int, str]]:
    """Returns the (family, address) pairs that `host` resolves to."""
    try:
        return [(entry[0], str(entry[4][0])) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except OSError:
        return []


def _interface_of(address: str) -> str | None:
    with socket.socket() as probe:
        for _, name in socket.if_nameindex():
            with suppress(OSError):  # it has no IPv4 address
                answer = fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("40s", name.encode()))
                if socket.inet_ntoa(answer[20:24]) == address:  # after the name, the family and the port
                    return name
    return None
