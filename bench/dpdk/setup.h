// What DPDK's bench programs share: the log, the pool and the ports.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <rte_mempool.h>

// Ends the program, with DPDK's log, unless the step went well.
void check(bool good, const char *step);

// Starts to keep DPDK's log, which alone tells what path a driver chose.
void keep_log(void);

// The path in a port's name, which must start with `prefix`.
const char *socket_path(const char *port, const char *prefix);

struct rte_mempool *make_pool(void);

// Starts a port with one queue each way, and gives what DPDK logged meanwhile.
const char *start_port(uint16_t port, struct rte_mempool *pool);
