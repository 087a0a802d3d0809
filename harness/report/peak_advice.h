#ifndef MEMCURVE_PEAK_ADVICE_H
#define MEMCURVE_PEAK_ADVICE_H

#include "explain/findings.h"

/* What to do about a peak or a skew over its limit, or about a death that growth did not bring about. Never NULL. */
const char *peak_advice_for(const Finding *finding);

#endif
