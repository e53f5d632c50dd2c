"""The manual's service: a forwarder with metrics."""

from rig import Card, Forwarder, check, check_equal, commands_of

from .systemd import Manager

UNIT = "ringway@wire"
SCRAPE = "curl --silent --fail http://127.0.0.1:{}/metrics"
SOME_LENGTHS = range(60, 1515, 50)


def check_service(manager: Manager, cards: list[Card]) -> None:
    steps = commands_of("service.md", "Start a service")
    for example, card in zip(["03:00.0", "03:00.1"], cards, strict=True):
        steps = steps.replace(example, card.address)
    manager.run(steps)
    status = manager.run(f"cat /proc/{manager.show(UNIT, 'MainPID')}/status").out
    is_ordinary = "Uid:\t0\t" not in status and f"CapBnd:\t{0:016}" in status
    check("the manual's steps start a service with no privilege", is_ordinary, status)

    forwarder = Forwarder(manager.guest, cards)
    sent = forwarder.exchange("once systemd calls it started", SOME_LENGTHS)
    check_metrics(manager, cards, sent)
    manager.guest.wait_until("rates", lambda: "port 1 rx" in manager.show(UNIT, "StatusText"))

    manager.run(f"systemctl kill --signal KILL {UNIT}")
    manager.wait_for(UNIT, "NRestarts", "1")
    manager.wait_for(UNIT, "SubState", "running")
    forwarder.exchange("after kill -9", SOME_LENGTHS)

    manager.run(f"systemctl stop {UNIT}")
    check_equal("it stops cleanly", manager.show(UNIT, "Result"), "success")
    log = manager.journal(UNIT)
    check("the journal has the totals and no rates", "received" in log and " rx " not in log, log)
    check_wrong_usage(manager)


def check_metrics(manager: Manager, cards: list[Card], sent: list[list[bytes]]) -> None:
    page = manager.run(SCRAPE.format(9100)).out
    expected = [
        f'ringway_rx_bytes_total{{port="{port}",name="{card.address}"}} {sum(map(len, frames))}'
        for port, (card, frames) in enumerate(zip(cards, sent, strict=True))
    ]
    check("the metrics agree with the wires", set(expected) <= set(page.splitlines()), page)
    check_format(manager, 9100)
    listening = manager.run("ss --tcp --listening --numeric --no-header").out.split()
    check_equal("they are served on loopback alone", listening[3::5], ["127.0.0.1:9100"])


def check_format(manager: Manager, port: int) -> None:
    verdict = manager.attempt(f"set -o pipefail; {SCRAPE.format(port)} | promtool check metrics")
    check("Prometheus' own linter accepts the metrics", verdict.status == 0, verdict)


def check_wrong_usage(manager: Manager) -> None:
    manager.attempt("""
        echo 'ARGUMENTS=forward sim' >/etc/ringway/wrong.conf
        systemctl start ringway@wrong
    """)
    found = [manager.show("ringway@wrong", name) for name in ("SubState", "NRestarts")]
    check_equal("wrong usage fails the unit, with no restart", found, ["failed", "0"])
    log = manager.journal("ringway@wrong")
    check("and the journal says why", "forwarded in pairs" in log, log)
