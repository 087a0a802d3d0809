/* Preloaded, it holds up the first renaming of a file of peaks for as long as the file `held` is there, which it makes.
 */
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PAUSE_US = 10000, MOST_PAUSES = 6000 };

int rename(const char *from, const char *to) {
    static bool has_held;
    if (!has_held && strstr(to, "-peaks.csv")) {
        has_held = true;
        close(creat("held", 0600));
        for (int pause = 0; pause < MOST_PAUSES && access("held", F_OK) == 0; pause++)
            usleep(PAUSE_US);
        unlink("held");
    }
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
