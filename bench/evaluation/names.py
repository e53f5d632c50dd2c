"""The benchmark's rows, and what the report calls them."""

DRIVERS = {
    "dpdk": "DPDK",
    "rust-ring": "Rust, closed ring",
    "rust-pool": "Rust, pool",
    "c-ring": "C, closed ring",
    "c-pool": "C, pool",
    "csharp": "C#",
    "csharp-pointers": "C#, bare pointers",
    "swift": "Swift",
    "go": "Go",
    "haskell": "Haskell",
    "java": "Java",
    "ocaml": "OCaml",
    "typescript": "TypeScript",
    "python-numpy": "Python, numpy",
    "python": "Python",
}
COLLECTORS = {
    "serial": "Serial",
    "parallel": "Parallel",
    "g1": "G1",
    "zgc": "ZGC",
    "shenandoah": "Shenandoah",
    "epsilon": "Epsilon",
}
TINYNF_WORKLOADS = {
    "noop": "No-op",
    "mac-write": "MAC write",
    "mac-lookup": "MAC lookup",
    "police": "Policer",
}
FUNCTIONS = ["police", "bridge", "firewall", "balance", "route", "nat"]

TITLES = DRIVERS | {
    "rust": "Rust",
    "rust-checked": "Rust, overflow checks",
    "rust-queues": "Rust, queues without an engine",
    "rust-pool-checked": "Rust, pool, overflow checks",
    "rust-ring-checked": "Rust, closed ring, overflow checks",
    "c": "C",
    "c-dpdk-layer": "C, under DPDK's API",
}


def title(name: str) -> str:
    return TITLES.get(name, name)
