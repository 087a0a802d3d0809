/* Who held the memory that a finding is about: the few largest owners of one peak. */
#ifndef MEMCURVE_HOLDINGS_H
#define MEMCURVE_HOLDINGS_H

#include "decide/decide.h"

enum { HOLDINGS_MAX_OWNERS = 6 };

/* One line's bytes for one purpose, in all the rank's processes. */
typedef struct {
    const PeakOwner *owner; /* that of the process which has most */
    double bytes;
    int process_count;
} Holding;

typedef struct {
    const Peak *peak;     /* NULL if none was recorded, and then all else is empty */
    const Ruling *beside; /* for a skew: the bytes are those that this lowest rank does not have; or NULL */
    Holding owners[HOLDINGS_MAX_OWNERS]; /* the largest first */
    int count;
    double bytes, rest; /* the owners and the rest add up to `bytes` */
} Holdings;

Holdings holdings_at_highest(const CurveSummary *curve);
/* For a ruling that is over its limit on the peak or the skew, or whose memory the rank ran out of. */
Holdings holdings_of_ruling(const Ruling *ruling);
/* For one whose growth ended the job, or took it over a limit on the peak. */
Holdings holdings_at_end(const Ruling *ruling);
/* The largest owner; but imports give way to any other that counts, since nobody can do much about them. Or NULL. */
const Holding *holdings_lead(const Holdings *holdings);

#endif
