// The forwarder's lanes under the protocol of docs/benchmark.md. It takes the flags of forward.
#include "allocations.h"
#include "lane.h"
#include "run.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { MARK = -1 };

static struct run run;
static struct lane lanes[2];

__attribute__((noinline)) static void bench_mark(void) { __asm__ volatile(""); }

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool forward(int64_t frames, unsigned batch) {
    while (frames > 0) {
        int there = lane_poll(&lanes[0], batch), back = lane_poll(&lanes[1], batch);
        if (there < 0 || back < 0)
            return false;
        frames -= there + back;
    }
    return true;
}

int main(int count, char **words) {
    run.options = parse_options(count, words, true);
    run.options.touch = run.options.quiet = true;
    run_open(&run);
    for (unsigned i = 0; i < 2 && !run.failed; i++)
        run_require(&run, lane_open(&lanes[i], run.context, &run.options, i));
    run_await_links(&run);
    if (!allocations_are_counted()) {
        fputs("error: malloc is not counted\n  fix: link dynamically, with glibc\n", stderr);
        run.failed = true;
    }

    int64_t frames;
    while (!run.failed && read(STDIN_FILENO, &frames, sizeof frames) == sizeof frames) {
        if (frames == MARK)
            bench_mark();
        int64_t allocated = allocated_bytes(), start = nanoseconds();
        run_require(&run, forward(frames, run.options.batch));
        int64_t answer[2] = {nanoseconds() - start, allocated_bytes() - allocated};
        run.failed |= write(STDOUT_FILENO, answer, sizeof answer) != sizeof answer;
    }
    return run_finish(&run);
}
