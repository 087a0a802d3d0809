/* What to do about a finding. */
#ifndef MEMCURVE_ADVICE_H
#define MEMCURVE_ADVICE_H

#include "explain/findings.h"

/* A new string, or NULL for none. */
char *advice_for(const Finding *finding);

#endif
