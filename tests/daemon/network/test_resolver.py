import threading
import time
from contextlib import closing

import pytest

from mintaskd.network import resolver
from mintaskd.network.loop import Loop


@pytest.mark.parametrize(("quick_seconds", "in_the_loop"), [(60, 2), (0, 0)])
def test_every_connection_asks_afresh_and_only_a_quick_name_skips_the_thread(
    monkeypatch, quick_seconds, in_the_loop
):
    askers, answers = [], []

    def look_up(_):
        askers.append(threading.current_thread())
        return [f"192.0.2.{len(askers)}"]

    def connections():
        for _ in range(3):
            answers.extend((yield from names.addresses("a.test", time.monotonic() + 20)))

    monkeypatch.setattr(resolver, "_look_up", look_up)
    monkeypatch.setattr(resolver, "_QUICK_SECONDS", quick_seconds)
    monkeypatch.setattr(resolver, "_STAYS_QUICK_SECONDS", 60)
    with closing(Loop()) as loop, closing(resolver.Resolver(loop)) as names:
        loop.start(connections())
        while loop.is_busy:
            loop.turn()
    assert answers == ["192.0.2.1", "192.0.2.2", "192.0.2.3"]
    assert askers.count(threading.current_thread()) == in_the_loop
