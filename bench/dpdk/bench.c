// DPDK's bench program for ixgbe. docs/benchmark.md gives the protocol.

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_ethdev.h>

#include "cards.h"
#include "fail.h"
#include "rounds.h"
#include "setup.h"
#include "sysfs.h"
#ifdef WITH_FUNCTION
#include "functions/functions.h"
#endif

// The vector path receives this many descriptors at a time, and nothing if asked for fewer.
enum { VECTOR_WIDTH = 4 };

static void start_dpdk(int cpu, bool vector) {
    char cores[32];
    snprintf(cores, sizeof cores, "--lcores=0@%d", cpu);
    char *arguments[] = {"bench",
                         cores,
                         "--no-huge",
                         "-m32",
                         "--iova-mode=va",
                         "--no-shconf",
                         "--no-telemetry",
                         "-af0:00.0",
                         "-af1:00.0",
                         "--log-level=pmd.net.ixgbe.init:debug",
                         "--force-max-simd-bitwidth=64"};
    keep_log();
    check(rte_eal_init(RTE_DIM(arguments) - vector, arguments) >= 0, "starting DPDK");
    check(rte_eth_dev_count_avail() == CARDS, "probing the cards");
}

int main(int argc, char **argv) {
#ifdef WITH_FUNCTION
    if (argc < 3 || !choose_function(argv[1], strtoul(argv[2], NULL, 10)))
        FAIL("usage: bench-function NAME FLOWS, and then as for bench");
    argc -= 2;
    argv += 2;
#endif
    int batch = argc == 5 ? parse_batch(argv + 3) : 0;
    if (!batch)
        FAIL("usage: bench vfio-user:SOCKET vfio-user:SOCKET --batch 1..256");
    bool vector = batch >= VECTOR_WIDTH;
    int cpu = sched_getcpu();

    describe_processor(cpu);
    cards_attach(
        (const char *[]){socket_path(argv[1], "vfio-user:"), socket_path(argv[2], "vfio-user:")});
    start_dpdk(cpu, vector);
    struct rte_mempool *pool = make_pool();
    for (uint16_t port = 0; port < CARDS; port++) {
        const char *logged = start_port(port, pool);
        check(!vector ||
                  (strstr(logged, "Vector rx enabled") && strstr(logged, "Vector tx enabled")),
              "choosing the vector path");
    }
    cards_map_doorbells();
    serve_rounds(batch);
    return 0;
}
