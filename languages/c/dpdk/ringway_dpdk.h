// The part of DPDK's API that fits the closed ring; docs/c-driver.md lists where it differs. The
// build makes each rte_*.h include this. What is left out fails to compile.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

// The environment, with one core.

#define RTE_MAX_LCORE 128
#define RTE_MAX(a, b) ((a) > (b) ? (a) : (b))
#define RTE_MIN(a, b) ((a) < (b) ? (a) : (b))
#define US_PER_S 1000000
#define __rte_cache_aligned __attribute__((aligned(64))) // NOLINT(bugprone-reserved-identifier)
#define __rte_unused __attribute__((unused))             // NOLINT(bugprone-reserved-identifier)
#define likely(claim) __builtin_expect(!!(claim), 1)
#define unlikely(claim) __builtin_expect(!!(claim), 0)
#define RTE_LOG(level, type, ...) fprintf(stderr, #type ": " __VA_ARGS__)
#define RTE_LCORE_FOREACH_WORKER(lcore) for ((lcore) = 0; 0;)

enum rte_rmt_call_main_t { SKIP_MAIN, CALL_MAIN };

int rte_eal_init(int count, char **words);
int rte_eal_cleanup(void);
__attribute__((noreturn, format(printf, 2, 3))) void rte_exit(int status, const char *format, ...);
int rte_eal_mp_remote_launch(int (*run)(void *), void *argument, enum rte_rmt_call_main_t main_too);
unsigned rte_lcore_id(void);
uint64_t rte_rdtsc(void); // In nanoseconds.
void rte_delay_ms(unsigned milliseconds);
void *rte_zmalloc_socket(const char *label, size_t size, unsigned alignment, int socket);
void rte_free(void *memory);
int rte_strsplit(char *text, int size, char **fields, int limit, char separator);

static inline unsigned rte_get_main_lcore(void) { return rte_lcore_id(); }
static inline int rte_lcore_is_enabled(unsigned lcore) { return lcore == rte_lcore_id(); }
static inline int rte_eal_wait_lcore(__rte_unused unsigned lcore) { return 0; }
static inline unsigned rte_socket_id(void) { return 0; }
static inline uint64_t rte_get_tsc_hz(void) { return 1000000000; }
static inline uint64_t rte_get_timer_hz(void) { return rte_get_tsc_hz(); }
static inline const char *rte_strerror(int number) { return strerror(number); }
static inline void rte_prefetch0(const void *address) { __builtin_prefetch(address); }

// Frames. They come only from rte_eth_rx_burst, and have one segment and no headroom.

#define RTE_MBUF_DEFAULT_BUF_SIZE 2176
#define RTE_PTYPE_UNKNOWN 0
#define RTE_ETHER_ADDR_LEN 6
#define RTE_ETHER_ADDR_PRT_FMT "%02X:%02X:%02X:%02X:%02X:%02X"
#define RTE_ETHER_ADDR_BYTES(mac)                                                                  \
    (mac)->addr_bytes[0], (mac)->addr_bytes[1], (mac)->addr_bytes[2], (mac)->addr_bytes[3],        \
        (mac)->addr_bytes[4], (mac)->addr_bytes[5]
#define rte_pktmbuf_mtod(mbuf, type) ((type)(mbuf)->buf_addr)
#define rte_pktmbuf_data_len(mbuf) ((mbuf)->data_len)

struct rte_mempool;

struct rte_mbuf {
    void *buf_addr;
    uint32_t pkt_len;
    uint16_t data_len; // This much is sent.
    uint16_t port;
    struct ringway_frame *ringway_frame;
    struct ringway_input *ringway_input;
};

struct rte_ether_addr {
    uint8_t addr_bytes[RTE_ETHER_ADDR_LEN];
};

struct rte_ether_hdr {
    struct rte_ether_addr dst_addr, src_addr;
    uint16_t ether_type;
};

// Only a token: each ring has its own buffers.
struct rte_mempool *rte_pktmbuf_pool_create(const char *name, unsigned count, unsigned cache,
                                            uint16_t private_size, uint16_t room, int socket);
void rte_pktmbuf_free(struct rte_mbuf *mbuf);

static inline void rte_pktmbuf_free_bulk(struct rte_mbuf **mbufs, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        rte_pktmbuf_free(mbufs[i]);
}

static inline void rte_ether_addr_copy(const struct rte_ether_addr *from,
                                       struct rte_ether_addr *to) {
    memcpy(to, from, sizeof *to);
}

// Ports, with one queue each way. A call that fails gives a negative errno, and prints the cause.

#define RTE_MAX_ETHPORTS 8
#define RTE_ETH_FOREACH_DEV(port) for ((port) = 0; (port) < rte_eth_dev_count_avail(); (port)++)
#define RTE_ETH_LINK_DOWN 0
#define RTE_ETH_LINK_UP 1
#define RTE_ETH_LINK_MAX_STR_LEN 40
#define RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE (UINT64_C(1) << 16)
#define RTE_ETH_TX_BUFFER_SIZE(count)                                                              \
    (sizeof(struct rte_eth_dev_tx_buffer) + (count) * sizeof(struct rte_mbuf *))

enum rte_eth_tx_mq_mode { RTE_ETH_MQ_TX_NONE };

struct rte_eth_conf {
    struct {
        uint64_t offloads;
    } rxmode;
    struct {
        enum rte_eth_tx_mq_mode mq_mode;
        uint64_t offloads;
    } txmode;
};

struct rte_eth_rxconf {
    uint64_t offloads;
};

struct rte_eth_txconf {
    uint64_t offloads;
};

struct rte_eth_dev_info {
    uint64_t rx_offload_capa, tx_offload_capa;
    struct rte_eth_rxconf default_rxconf;
    struct rte_eth_txconf default_txconf;
};

struct rte_eth_link {
    uint32_t link_speed;
    uint16_t link_status;
};

struct rte_eth_dev_tx_buffer {
    void (*error_callback)(struct rte_mbuf **unsent, uint16_t count, void *argument);
    void *error_userdata;
    uint16_t size, length;
    struct rte_mbuf *pkts[];
};

uint16_t rte_eth_dev_count_avail(void);
int rte_eth_dev_info_get(uint16_t port, struct rte_eth_dev_info *info);
int rte_eth_dev_configure(uint16_t port, uint16_t rx_queues, uint16_t tx_queues,
                          const struct rte_eth_conf *conf);
int rte_eth_dev_adjust_nb_rx_tx_desc(uint16_t port, uint16_t *rx_size, uint16_t *tx_size);
int rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t size, unsigned socket,
                           const struct rte_eth_rxconf *conf, struct rte_mempool *pool);
int rte_eth_tx_queue_setup(uint16_t port, uint16_t queue, uint16_t size, unsigned socket,
                           const struct rte_eth_txconf *conf);
int rte_eth_dev_set_ptypes(uint16_t port, uint32_t mask, uint32_t *types, unsigned count);
int rte_eth_promiscuous_enable(uint16_t port);
int rte_eth_macaddr_get(uint16_t port, struct rte_ether_addr *mac);
int rte_eth_link_get_nowait(uint16_t port, struct rte_eth_link *link);
int rte_eth_link_to_str(char *text, size_t size, const struct rte_eth_link *link);
int rte_eth_dev_start(uint16_t port);
int rte_eth_dev_stop(uint16_t port);

static inline int rte_eth_dev_close(uint16_t port) { return rte_eth_dev_stop(port); }
static inline int rte_eth_dev_socket_id(__rte_unused uint16_t port) { return 0; }
static inline int rte_eth_dev_is_valid_port(uint16_t port) {
    return port < rte_eth_dev_count_avail();
}

// Each port's frames must be sent or freed in the order they came in, and fewer than 511 held.
// A breach of that, or a failed card, ends the program with a message and status 1.
uint16_t rte_eth_rx_burst(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t limit);
uint16_t rte_eth_tx_burst(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t count);

int rte_eth_tx_buffer_init(struct rte_eth_dev_tx_buffer *buffer, uint16_t size);
int rte_eth_tx_buffer_set_err_callback(struct rte_eth_dev_tx_buffer *buffer,
                                       void (*callback)(struct rte_mbuf **, uint16_t, void *),
                                       void *argument);
void rte_eth_tx_buffer_count_callback(struct rte_mbuf **unsent, uint16_t count, void *counter);
uint16_t rte_eth_tx_buffer_flush(uint16_t port, uint16_t queue,
                                 struct rte_eth_dev_tx_buffer *buffer);

static inline uint16_t rte_eth_tx_buffer(uint16_t port, uint16_t queue,
                                         struct rte_eth_dev_tx_buffer *buffer,
                                         struct rte_mbuf *mbuf) {
    buffer->pkts[buffer->length++] = mbuf;
    return buffer->length < buffer->size ? 0 : rte_eth_tx_buffer_flush(port, queue, buffer);
}
