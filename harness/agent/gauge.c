/* The one test in the agent of whether something grows. It only decides where effort goes, and never a verdict. */
#include "agent.h"

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* A level counts once it has lasted for three polls. */
bool gauge_has_risen(Gauge *gauge, int64_t level, int64_t least_rise) {
    int64_t floor = gauge->polls < 2 ? level : least(level, least(gauge->last[0], gauge->last[1]));
    gauge->last[gauge->polls++ % 2] = level;
    gauge->recent_record = floor > gauge->recent_record ? floor : gauge->recent_record;
    if (gauge->polls <= GAUGE_WARM_UP_POLLS) {
        gauge->record = level;
    } else if ((gauge->polls & (gauge->polls - 1)) == 0) {
        /* Memory that start-up has given back would otherwise hide a slow leak for a long time. */
        gauge->record = least(gauge->record, gauge->recent_record);
        gauge->recent_record = floor;
    }
    if (floor < gauge->record + least_rise)
        return false;
    gauge->record = floor;
    gauge->rises++;
    return true;
}
