"""What a filtered box reached, and what it tried to: the `hosts` of a run's record."""

from typing import Literal

from msgspec import Struct

# Why connections did not get through, and what `detail` then holds.
Why = Literal[
    "unlisted",  # No rule allows it.
    "denied",  # The deny.
    "ignored",  # The ignore.
    "private",  # The private address that a wildcard led to.
    "local",  # The address, which no rule can allow.
    "hello",  # What was wrong with the TLS hello.
    "limit",  # The limit that was reached.
    "unreachable",  # The error. This alone is no block: the host is allowed, and did not answer.
]

# The host of the one entry that counts whatever came after the record was full. Its port is 0.
OTHERS = "(others)"


class HostUse(Struct, frozen=True, omit_defaults=True):
    host: str
    port: int
    outcome: Literal["allowed", "blocked"]
    connections: int
    sent: int
    received: int
    why: Why = "unlisted"  # It says nothing of a host that was reached.
    detail: str = ""
