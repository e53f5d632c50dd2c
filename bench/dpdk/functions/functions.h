// The network functions of the Rust rows, from the static library that src/lib.rs makes.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <rte_mbuf.h>

// The library reads these fields itself, so that a burst needs no copying.
_Static_assert(offsetof(struct rte_mbuf, buf_addr) == 0 &&
                   offsetof(struct rte_mbuf, data_off) == 16 &&
                   offsetof(struct rte_mbuf, data_len) == 40,
               "this DPDK lays out an mbuf otherwise than 24.11; adapt src/lib.rs");
_Static_assert(RTE_PKTMBUF_HEADROOM >= 128 && RTE_MBUF_DEFAULT_DATAROOM >= 2048,
               "an mbuf must have the room of a Ringway buffer");

// Sets up the function of a row. If it cannot, it prints why.
bool choose_function(const char *name, size_t flows);

// Runs it on frames from port `input`. Those for the other port move to the front, in order, and it
// gives their number.
uint16_t process_burst(uint16_t input, struct rte_mbuf **mbufs, uint16_t count);
