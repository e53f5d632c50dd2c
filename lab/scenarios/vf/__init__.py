"""Linux, DPDK and Ringway drive modelled virtual functions, and Ringway forwards across 16."""

from rig import Card, Lab, Machine

from . import ours, witnesses

PACKAGES = ["dpdk-dev"]
# In pairs. Those that must be promiscuous come first, since an 82599's VF cannot be.
PARTS = ["x550", "x552", "x540", "x540", *["82599"] * 12]


def run(lab: Lab) -> None:
    trusted = [Card(part=part, options=["--vf"]) for part in PARTS]
    untrusted = Card(options=["--vf", "untrusted"])
    # Without `iommu=pt`, Linux's driver would cost two messages a frame.
    machine = Machine([*trusted, untrusted], cpus=2, kernel_arguments=["iommu=pt"])
    with lab.boot(machine) as guest:
        witnesses.linux(guest, [(trusted[0], trusted[1]), (trusted[2], untrusted)])
        ours.bind(guest, [*trusted, untrusted])
        ours.pass_suite(guest, trusted[:2])
        ours.forward_across_all(guest, trusted)
        ours.meet_distrust(guest, trusted[0], untrusted)
        witnesses.dpdk(guest, (trusted[2], trusted[3]))
