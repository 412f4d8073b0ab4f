"""How near to the user an address is, however it is spelled."""

import functools
from enum import IntEnum
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network


class Reach(IntEnum):
    PUBLIC = 0
    PRIVATE = 1
    LOCAL = 2  # This machine, its link, and addresses that are no one host's.


_RANGES = [
    (ip_network(text), reach)
    for reach, texts in {
        Reach.LOCAL: (
            *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3"),
            *("::/127", "fe80::/10", "ff00::/8"),
        ),
        Reach.PRIVATE: (
            *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"),
            *("fc00::/7", "fec0::/10"),
        ),
    }.items()
    for text in texts
]
# Compatible, mapped, translated and NAT64 addresses, which all end in an IPv4 address.
_ENDING_IN_IPV4 = [
    ip_network(text) for text in ("::/96", "::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96")
]
_SITE_NAT64 = ip_network("64:ff9b:1::/48")


@functools.lru_cache(maxsize=256)
def examine(text: str) -> tuple[Reach, tuple[str, ...]]:
    """The nearest that a packet to it could come, and the IPv4 addresses that it stands for."""
    address = ip_address(text)
    carried = [address] if isinstance(address, IPv4Address) else _carried_in(address)
    found = (reach for form in (address, *carried) for net, reach in _RANGES if form in net)
    return max(found, default=Reach.PUBLIC), tuple(map(str, carried))


def _carried_in(address: IPv6Address) -> list[IPv4Address]:
    if any(address in network for network in _ENDING_IN_IPV4):
        return [IPv4Address(address.packed[12:])]
    if address in _SITE_NAT64:
        # A site chooses the length of its prefix. The address follows that, around the ninth
        # byte, and zeros follow the address (RFC 6052).
        packed = address.packed[:8] + address.packed[9:]
        start = next(start for start in (6, 7, 8, 11) if not any(packed[start + 4 :]))
        return [IPv4Address(packed[start : start + 4])]
    return [address.sixtofour] if address.sixtofour else list(address.teredo or ())
