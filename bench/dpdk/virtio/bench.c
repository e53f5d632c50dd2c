// DPDK's bench program for net_virtio_user. docs/benchmark.md gives the protocol.

#include <linux/mman.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_eal.h>
#include <rte_ethdev.h>

#include "../fail.h"
#include "../rounds.h"
#include "../setup.h"
#include "../sysfs.h"

enum { PORTS = 2 };

// The vector path of split rings receives nothing if asked for fewer frames than this.
enum { VECTOR_WIDTH = 8 };

// The settings with which DPDK needs the fewest instructions, and the paths that they must give.
static const struct layout {
    const char *options, *rx_path, *tx_path;
} split_vector = {"in_order=0,mrg_rxbuf=0,vectorized=1", "vectorized Rx", "using standard Tx"},
  split_scalar = {"in_order=0,mrg_rxbuf=0", "using standard Rx", "using standard Tx"},
  // Its vector paths need AVX-512, which callgrind lacks, so either kind will do.
    packed = {"packed_vq=1,in_order=1,mrg_rxbuf=0,vectorized=1", "packed ring", "packed ring"};

// Where the kernel cannot give large pages, it cannot for the other drivers either.
static int use_large_pages(const struct rte_memseg_list *list, void *) {
    if (list->base_va && list->memseg_arr.count > 0)
        madvise(list->base_va, list->len, MADV_COLLAPSE);
    return 0;
}

static void start_dpdk(const struct layout *layout, char **ports) {
    int cpu = sched_getcpu();
    describe_processor(cpu);
    char cores[32], devices[PORTS][256];
    snprintf(cores, sizeof cores, "--lcores=0@%d", cpu);
    for (int i = 0; i < PORTS; i++)
        snprintf(devices[i], sizeof devices[i],
                 "--vdev=net_virtio_user%d,path=%s,queue_size=512,%s", i,
                 socket_path(ports[i], "vhost-user:"), layout->options);
    char *arguments[] = {"bench",
                         cores,
                         "--no-pci",
                         "--no-huge",
                         "-m32",
                         "--iova-mode=va",
                         "--no-shconf",
                         "--no-telemetry",
                         devices[0],
                         devices[1],
                         "--force-max-simd-bitwidth=512",
                         "--log-level=pmd.net.virtio.init:debug"};
    keep_log();
    check(rte_eal_init(RTE_DIM(arguments), arguments) >= 0, "starting DPDK");
    check(rte_eth_dev_count_avail() == PORTS, "connecting to the back ends");
    rte_memseg_list_walk(use_large_pages, NULL);
}

int main(int argc, char **argv) {
    int batch = argc == 6 ? parse_batch(argv + 4) : 0;
    if (!batch)
        FAIL("usage: bench split|packed vhost-user:SOCKET vhost-user:SOCKET --batch N");
    const struct layout *layout = !strcmp(argv[1], "packed") ? &packed
                                  : batch >= VECTOR_WIDTH    ? &split_vector
                                                             : &split_scalar;
    start_dpdk(layout, argv + 2);
    struct rte_mempool *pool = make_pool();
    for (uint16_t port = 0; port < PORTS; port++) {
        const char *logged = start_port(port, pool);
        check(strstr(logged, layout->rx_path) && strstr(logged, layout->tx_path),
              "choosing the expected paths");
    }
    serve_rounds(batch);
    return 0;
}
