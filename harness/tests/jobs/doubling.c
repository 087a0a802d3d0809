/* Appends to an array that doubles, as a vector or a list does: its heap rises in a few ever rarer jumps. */
#include <stdlib.h>
#include <string.h>

#include "memcurve.h"

enum { RECORD_BYTES = 8192, STEPS = 3000 };

int main(void) {
    char *records = NULL;
    for (size_t step = 0, room = 0; step < STEPS; step++) {
        if (step == room) {
            room = room ? 2 * room : 1;
            char *larger = realloc(records, room * RECORD_BYTES);
            if (!larger)
                break;
            records = larger;
        }
        memset(records + step * RECORD_BYTES, 1, RECORD_BYTES);
        memcurve_step();
    }
    free(records);
}
