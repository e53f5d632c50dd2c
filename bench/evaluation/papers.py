"""The papers' own figures. bench/safety and bench/lines hold those of their tables."""

LANGUAGES_PAPER = (
    "Emmerich et al., The Case for Writing Network Drivers in High-Level Programming Languages"
)
TINYNF_PAPER = "Pirelli and Candea, A Simpler and Faster NIC Driver Model for Network Functions"
USER_LEVEL_PAPER = "Leslie et al., User-level Device Drivers: Achieved Performance"

# Table 9: the rate at batch 32, as a share of C's. Its JavaScript stands beside our TypeScript.
SHARE_OF_C = {
    "c-pool": 1.0,
    "rust-pool": 0.98,
    "go": 0.81,
    "csharp-pointers": 0.76,
    "java": 0.38,
    "ocaml": 0.38,
    "haskell": 0.30,
    "swift": 0.16,
    "typescript": 0.16,
    "python": 0.01,
}

# Table 7: Mpps at batches of 4, 32 and 256.
COLLECTOR_MPPS = {
    "serial": {4: 10.0, 32: 12.4, 256: 12.4},
    "parallel": {4: 10.0, 32: 12.3, 256: 12.3},
    "g1": {4: 7.8, 32: 9.3, 256: 9.7},
    "zgc": {4: 9.4, 32: 11.5, 256: 11.6},
    "shenandoah": {4: 8.5, 32: 10.8, 256: 11.2},
    "epsilon": {4: 10.0, 32: 12.2, 256: 12.7},
}

# Table 8: instructions, branches, loads and stores per packet, by driver and batch. The last row
# adds the 9 instructions and 8 branches that its text gives for overflow checks.
EVENTS: dict[tuple[str, int], tuple[float | None, ...]] = {
    ("c-pool", 32): (127, 18, 30.1, 21.8),
    ("rust-pool", 32): (209, 24, 77.0, 37.4),
    ("c-pool", 8): (139, 19, 33.4, 24.4),
    ("rust-pool", 8): (232, 27, 84.2, 43.0),
    ("rust-pool-checked", 8): (241, 35, None, None),
}

# TinyNF's table 4: the median instructions per packet on batched DPDK, and on TinyNF.
WORKLOAD_INSTRUCTIONS = {
    "noop": (99, 35),
    "mac-write": (107, 45),
    "mac-lookup": (129, 65),
    "police": (511, 297),
}

# TinyNF's table 3: Gbit/s, and the median and 99th percentile in µs; on DPDK, and on TinyNF.
FUNCTION_FIGURES = {
    "nat": ((1.99, 4.04, 4.77), (3.69, 3.92, 4.25)),
    "bridge": ((2.65, 3.97, 4.50), (5.82, 3.93, 4.23)),
    "balance": ((2.22, 4.01, 4.63), (6.66, 3.90, 4.24)),
    "police": ((2.96, 3.88, 4.32), (9.53, 3.83, 4.24)),
    "firewall": ((2.65, 3.97, 4.49), (8.14, 3.88, 4.24)),
}
