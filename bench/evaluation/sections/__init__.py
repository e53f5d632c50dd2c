"""The report's sections, in order."""

from . import collectors, devices, engines, kernel, latency, rates, safety

SECTIONS = [
    rates.HEADLINE,
    rates.BATCHES,
    latency.SECTION,
    collectors.SECTION,
    safety.PRICE,
    safety.MISTAKES,
    safety.SIZE,
    engines.WORKLOADS,
    engines.FUNCTIONS_UNDER_LOAD,
    engines.FAST_PATHS,
    devices.RFC_2544,
    devices.QUEUES,
    devices.OTHER_PORTS,
    kernel.SECTION,
]
EXHIBITS = {exhibit.key: exhibit for section in SECTIONS for exhibit in section.exhibits}
