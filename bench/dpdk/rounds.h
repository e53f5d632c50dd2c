// The forwarding loop, under the protocol of docs/benchmark.md. It is compiled both against DPDK
// and against the C driver's DPDK layer.
#pragma once

#include <stdint.h>

// The batch size in `--batch N`, or 0 if the two words are not that.
int parse_batch(char **words);

// Forwards between ports 0 and 1 as the harness asks, until it closes standard input.
void serve_rounds(uint16_t batch);
