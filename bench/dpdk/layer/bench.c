// DPDK's loop on the C driver's DPDK layer. docs/benchmark.md gives the protocol.

#include <rte_eal.h>
#include <rte_ethdev.h>

#include "../fail.h"
#include "../rounds.h"

enum { PORTS = 2, LINK_PATIENCE_MS = 10000, LINK_POLL_MS = 10 };

static void await_link(uint16_t port) {
    for (int waited = 0; waited < LINK_PATIENCE_MS; waited += LINK_POLL_MS) {
        struct rte_eth_link link;
        if (rte_eth_link_get_nowait(port, &link) == 0 && link.link_status)
            return;
        rte_delay_ms(LINK_POLL_MS);
    }
    FAIL("port %u has no link", port);
}

int main(int argc, char **argv) {
    int batch = argc == 5 ? parse_batch(argv + 3) : 0;
    if (!batch)
        FAIL("usage: bench-layer vfio-user:SOCKET vfio-user:SOCKET --batch 1..256");
    // The layer says why a step fails. Its rings of 512 are promiscuous without being asked.
    if (rte_eal_init(5, (char *[]){"bench", "-a", argv[1], "-a", argv[2], NULL}) < 0)
        return 1;
    for (uint16_t port = 0; port < PORTS; port++) {
        if (rte_eth_dev_start(port) < 0)
            return 1;
        await_link(port);
    }
    // A port receives from its first burst on.
    for (uint16_t port = 0; port < PORTS; port++)
        rte_eth_rx_burst(port, 0, NULL, 0);
    serve_rounds(batch);
    return 0;
}
