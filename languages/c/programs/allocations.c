#include "allocations.h"

#include <errno.h>
#include <string.h>

// These take the place of glibc's functions, which stay within reach under other names.
void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *memory, size_t size) __asm__("__libc_realloc");
void *glibc_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void glibc_free(void *memory) __asm__("__libc_free");

// Under any other model, reaching it could itself call malloc.
static _Thread_local uint64_t total __attribute__((tls_model("initial-exec")));

int64_t allocated_bytes(void) { return (int64_t)total; }

void count_allocation(size_t size) { total += size; }

void *malloc(size_t size) {
    total += size;
    return glibc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    total += count * size;
    return glibc_calloc(count, size);
}

void *realloc(void *memory, size_t size) {
    total += size;
    return glibc_realloc(memory, size);
}

void *memalign(size_t alignment, size_t size) {
    total += size;
    return glibc_memalign(alignment, size);
}

void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }

int posix_memalign(void **memory, size_t alignment, size_t size) {
    *memory = memalign(alignment, size);
    return *memory ? 0 : errno;
}

bool allocations_are_counted(void) {
    // A pointer that the compiler cannot see through keeps the call.
    char *(*volatile copy)(const char *) = strdup;
    uint64_t before = total;
    glibc_free(copy("counted"));
    return total - before == sizeof "counted";
}
