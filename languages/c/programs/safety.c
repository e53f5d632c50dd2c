// usage: safety PORT MISTAKE
// Receives a frame and sends it back, with the mistake that bench/safety names.
#include <limits.h>
#include <ringway.h>
#include <stdio.h>
#include <string.h>

static bool reflect(struct ringway_port *port, const char *mistake) {
    struct ringway_frame *frame = NULL;
    while (ringway_receive(port, &frame, 1) < 1)
        if (ringway_check(port) < 0)
            return false;

    volatile uint8_t *bytes = frame->data; // So that each read shows what memory holds.
    unsigned offset = strcmp(mistake, "out-of-bounds") == 0 ? frame->length : frame->length - 1;
    bytes[offset] = 0xEE;
    printf("byte %d\n", bytes[offset]);
    if (strcmp(mistake, "overflow") == 0)
        printf("sum %u %u\n", UINT_MAX, UINT_MAX + frame->length);
    if (ringway_send(port, &frame, 1) != 1)
        return false;
    if (strcmp(mistake, "use-after-send") == 0) {
        bytes[0] = 0xEE;
        printf("stale %d\n", bytes[0]);
    }
    return true;
}

int main(int argc, const char **argv) {
    if (argc != 3)
        return 2;
    struct ringway *context = ringway_open(argv + 1, 1, NULL);
    bool reflected = context && reflect(ringway_port(context, 0), argv[2]);
    if (ringway_close(context, NULL) && reflected)
        return 0;
    fprintf(stderr, "error: %s\n", ringway_error());
    return 1;
}
