// Counts what each thread asks of glibc's allocator, from the program and from any library.
// The bench programs of C and DPDK link it, and Python's preloads it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The bytes that this thread has asked for so far, freed or not.
int64_t allocated_bytes(void);

// Adds bytes that another allocator handed out.
void count_allocation(size_t size);

// Whether an allocation inside the C library shows in the count.
bool allocations_are_counted(void);
