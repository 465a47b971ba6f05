"""Which network addresses a model may have fetched."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Older Python releases count most of this block, which is kept for protocols' own use, as global.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
# Azure serves each machine's host agent here, outside the private ranges.
_AZURE_HOST = ip_address("168.63.129.16")


def is_public(address: str) -> bool:
    """Whether an IP address is on the public internet. IPv4 inside IPv6 is judged as IPv4."""
    ip = _unwrapped(ip_address(address))
    if isinstance(ip, IPv6Address):
        return ip.is_global and ip in _GLOBAL_UNICAST
    return ip.is_global and not (ip.is_multicast or ip in _PROTOCOL_ASSIGNMENTS or ip == _AZURE_HOST)


def _unwrapped(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    if isinstance(ip, IPv4Address):
        return ip
    return IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
