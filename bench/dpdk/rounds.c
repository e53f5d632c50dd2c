#include "rounds.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include "allocations.h"
#include "fail.h"

enum { MAX_BATCH = 256, TOUCHED_BYTE = 48, MARK = -1 };

int parse_batch(char **words) {
    int batch = strcmp(words[0], "--batch") ? 0 : atoi(words[1]);
    return batch >= 1 && batch <= MAX_BATCH ? batch : 0;
}

#ifdef WITH_FUNCTION
#include "functions/functions.h"
#else
static inline uint16_t process_burst(uint16_t, struct rte_mbuf **mbufs, uint16_t count) {
    for (unsigned i = 0; i < count; i++)
        if (likely(rte_pktmbuf_data_len(mbufs[i]) > TOUCHED_BYTE))
            rte_pktmbuf_mtod(mbufs[i], uint8_t *)[TOUCHED_BYTE]++;
    return count;
}
#endif

static inline uint16_t forward(uint16_t from, uint16_t to, uint16_t batch) {
    struct rte_mbuf *mbufs[MAX_BATCH];
    uint16_t received = rte_eth_rx_burst(from, 0, mbufs, batch);
    if (received == 0)
        return 0;
    uint16_t kept = process_burst(from, mbufs, received);
    uint16_t sent = rte_eth_tx_burst(to, 0, mbufs, kept);
    if (unlikely(sent < received))
        rte_pktmbuf_free_bulk(mbufs + sent, received - sent);
    return received;
}

__attribute__((noipa)) static void forward_round(int64_t frames, uint16_t batch) {
    while (frames > 0) {
        frames -= forward(0, 1, batch);
        frames -= forward(1, 0, batch);
    }
}

__attribute__((noipa)) static void bench_mark(void) {}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

void serve_rounds(uint16_t batch) {
    if (!allocations_are_counted())
        FAIL("malloc is not counted; link dynamically, with glibc");
    int64_t frames;
    while (read(STDIN_FILENO, &frames, sizeof frames) == sizeof frames) {
        if (frames == MARK)
            bench_mark();
        int64_t allocated = allocated_bytes(), start = nanoseconds();
        forward_round(frames, batch);
        int64_t reply[] = {nanoseconds() - start, allocated_bytes() - allocated};
        if (write(STDOUT_FILENO, reply, sizeof reply) != sizeof reply)
            FAIL("cannot answer the harness: %m");
    }
}
