"""The modelled 82599."""

from contextlib import ExitStack

from rig import Card, Lab
from rig.card import serving

from . import suite
from .kind import Kind

KINDS = [Kind("ixgbe", Card, queues=16)]


def run_on_host(lab: Lab) -> None:
    cards = [Card(), Card()]
    cards[0].wire.connect(cards[1].wire)
    with ExitStack() as stack:
        for number, card in enumerate(cards):
            stack.enter_context(serving(card, number, lab.tools.ringway, lab.directory, once=False))
        ports = [f"vfio-user:{lab.directory}/card{number}.sock" for number in (0, 1)]
        suite.run_on_host(lab, "vfio-user", ports)
