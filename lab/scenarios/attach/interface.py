"""What makes it an ordinary interface."""

from rig import USER, Nic, check, check_equal
from scenarios.vfio.interrupts import interrupts_of

from .station import FAR, IN_FAR, NEAR, Station

IDLE_SECONDS = 3
MOST_WAKE_UPS_A_SECOND = 20
NEW_ADDRESS = "02:00:00:00:77:77"


def check_start(station: Station) -> None:
    guest, pids = station.guest, [station.job.pid(), *station.drivers()]
    rows = guest.run(f"grep -hE '^(Uid|CapEff)' /proc/{{{pids[0]},{pids[1]}}}/status").out
    claim = f"the manual's set-up gives a supervisor and a driver that are {USER}'s, without powers"
    check_equal(claim, rows.split(), ["Uid:", *["1000"] * 4, "CapEff:", "0" * 16] * 2)
    check_equal("the interface has the card's address", station.link()["address"], station.card.mac)
    before = interrupts_of(guest, station.card)
    check("a fragmented ping is answered", station.reaches(FAR, "-s 5000"))
    check("the card has raised interrupts", interrupts_of(guest, station.card) > before)
    check("the TAP is read and written through io_uring", "io_uring" not in station.job.output())


def check_idle(station: Station) -> None:
    files = f"/proc/uptime /proc/{{{station.job.pid()},{station.drivers()[-1]}}}/status"
    sample = f"awk 'NR == 1 {{ print $1 }} /^voluntary/ {{ print $2 }}' {files}"
    words = station.guest.run(f"{sample}; sleep {IDLE_SECONDS}; {sample}").out.split()
    seconds, *sleeps = (float(words[3 + i]) - float(words[i]) for i in range(3))
    supervisor, driver = (count / seconds for count in sleeps)
    claim = (
        f"idle, the driver wakes {driver:.1f} times a second and the supervisor {supervisor:.1f}"
    )
    check(claim, driver > 0 and driver + supervisor <= MOST_WAKE_UPS_A_SECOND)


def check_link(station: Station, card: Nic) -> None:
    guest = station.guest
    guest.set_link(card, False)
    station.job.wait_for("the link is down")
    check("without a link it shows NO-CARRIER", "LOWER_UP" not in station.link()["flags"])
    guest.wait_until("NO-CARRIER", lambda: "NO-CARRIER" in station.link()["flags"])
    guest.set_link(card, True)
    guest.wait_until("the carrier", lambda: station.link()["operstate"] == "UP")
    check("with the link, carrier and traffic come back", station.reaches(FAR))


def check_layers(station: Station) -> None:
    guest = station.guest
    guest.run("ip address add fd00::1/64 dev card0 nodad")
    guest.run("ip -n far address add fd00::2/64 dev wire nodad")
    check("IPv6 finds it by multicast", station.is_reached_at("fd00::1"))

    guest.run(f"ip link set card0 address {NEW_ADDRESS}; ip -n far neighbor flush dev wire")
    is_reached = station.is_reached_at(NEAR)
    known = guest.run(f"ip -n far neighbor show {NEAR}").out
    check("it is reached at a changed address", is_reached and NEW_ADDRESS in known, known)

    guest.run("""
        ip link add link card0 name tagged up type vlan id 5
        ip address add 10.5.0.1/24 dev tagged
        ip -n far link add link wire name tagged up type vlan id 5
        ip -n far address add 10.5.0.2/24 dev tagged
    """)
    check("full frames cross a VLAN", station.reaches("10.5.0.2", "-M do -s 1472"))
    guest.run("""
        ip link delete tagged
        ip link add switch address 02:00:00:00:88:88 up type bridge; ip link set card0 master switch
        ip address add 10.6.0.1/24 dev switch; ip -n far address add 10.6.0.2/24 dev wire
    """)
    check("it works as a port of a bridge", station.is_reached_at("10.6.0.1"))


def check_stop(station: Station, restarts: int) -> None:
    guest, outcome = station.guest, station.job.stop()
    check("Ctrl-C ends it with status 0", outcome.status == 0, outcome)
    check_equal("--json counts every restart", outcome.json()["restarts"], restarts)
    check("no driver is left", guest.attempt(f"kill -0 {station.drivers()[-1]}").status != 0)
    check("the interface stays, without a carrier", "LOWER_UP" not in station.link()["flags"])
    errors = guest.run(f"nstat -as '*CsumErrors'; {IN_FAR} nstat -as '*CsumErrors'").out
    check("neither side has met a wrong checksum", "Csum" not in errors, errors)
    guest.run("ip link delete switch; ip link delete card0; ip netns delete far")
