#include "setup.h"

#include <dlfcn.h>
#include <string.h>

#include <rte_ethdev.h>
#include <rte_log.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>

#include "allocations.h"
#include "fail.h"

enum { RING_SIZE = 512, MBUFS = 4095, MBUF_CACHE = 256, LARGE_PAGE = 2 << 20 };

static char *log_text;
static size_t log_size;

void check(bool good, const char *step) {
    if (!good)
        FAIL("%s failed; DPDK's log:\n%s", step, log_text ?: "");
}

void keep_log(void) { rte_openlog_stream(open_memstream(&log_text, &log_size)); }

const char *socket_path(const char *port, const char *prefix) {
    if (strncmp(port, prefix, strlen(prefix)))
        FAIL("%s is no %s port", port, prefix);
    return port + strlen(prefix);
}

// Takes the place of DPDK's function. Told of small pages, DPDK would give each mbuf a page of its
// own, all in the same cache sets, and run three times slower than on huge pages.
int rte_mempool_get_page_size(struct rte_mempool *, size_t *size) {
    *size = LARGE_PAGE;
    return 0;
}

// Takes the place of the function through which DPDK's heap hands out memory, to count it.
void *rte_malloc_socket(const char *type, size_t size, unsigned alignment, int socket) {
    typeof(rte_malloc_socket) *original = dlsym(RTLD_NEXT, "rte_malloc_socket");
    count_allocation(size);
    return original(type, size, alignment, socket);
}

static bool heap_is_counted(void) {
    int64_t before = allocated_bytes();
    rte_free(rte_zmalloc(NULL, 1000, 0));
    return allocated_bytes() - before >= 1000;
}

struct rte_mempool *make_pool(void) {
    check(heap_is_counted(), "counting what DPDK's heap hands out");
    struct rte_mempool *pool = rte_pktmbuf_pool_create("mbufs", MBUFS, MBUF_CACHE, 0,
                                                       RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
    check(pool, "making the pool");
    return pool;
}

// A device that cannot be told so has no filter.
static bool receives_all(uint16_t port) {
    int outcome = rte_eth_promiscuous_enable(port);
    return outcome == 0 || outcome == -ENOTSUP;
}

const char *start_port(uint16_t port, struct rte_mempool *pool) {
    size_t logged_before = log_size;
    struct rte_eth_conf config = {0};
    check(!rte_eth_dev_configure(port, 1, 1, &config) &&
              !rte_eth_rx_queue_setup(port, 0, RING_SIZE, SOCKET_ID_ANY, NULL, pool) &&
              !rte_eth_tx_queue_setup(port, 0, RING_SIZE, SOCKET_ID_ANY, NULL) &&
              receives_all(port) && !rte_eth_dev_start(port),
          "starting a port");
    struct rte_eth_link link;
    check(!rte_eth_link_get(port, &link) && link.link_status, "bringing up the link");
    return log_text + logged_before;
}
