"""The network interface on which gloo listens.

gloo tells the other ranks the address of this host's name. Where that name is unknown or stands for loopback, as on
Debian, ranks on other hosts would call themselves. NCCL passes over loopback by itself.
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
    """Set GLOO_SOCKET_IFNAME where the job spans hosts and gloo's own choice would fail. All ranks must call this."""
    address = _own_address_towards(os.environ["MASTER_ADDR"])
    store.set(f"address/{rank}", address)
    if os.environ.get("GLOO_SOCKET_IFNAME") or _host_name_is_usable():
        return
    if not address:  # this is rank 0's host, which may know even MASTER_ADDR as loopback, so it asks the others
        others = (store.get(f"address/{other}").decode() for other in range(size))
        address = next(filter(None, map(_own_address_towards, filter(None, others))), "")
    if not address:  # all ranks are on this host
        return
    if interface := _interface_of(address):
        os.environ["GLOO_SOCKET_IFNAME"] = interface
    else:
        log.warning("if the ranks cannot connect, set GLOO_SOCKET_IFNAME to the interface that has %s", address)


def _own_address_towards(host: str) -> str:
    """Empty if the route is over loopback, or if there is none."""
    for family, address in _addresses_of(host):
        with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect((address, 1))  # which only looks up the route, and sends nothing
            own = probe.getsockname()[0]
            return "" if ipaddress.ip_address(own).is_loopback else own
    return ""


def _host_name_is_usable() -> bool:
    """gloo takes the first of the name's addresses that it can bind."""
    for family, address in _addresses_of(socket.gethostname()):
        with suppress(OSError), socket.socket(family) as probe:
            probe.bind((address, 0))
            return not ipaddress.ip_address(address).is_loopback
    return False


def _addresses_of(host: str) -> list[tuple[int, str]]:
    """Each with its family."""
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
