/* Peaks and deaths in words. */
#ifndef MEMCURVE_PEAK_WORDING_H
#define MEMCURVE_PEAK_WORDING_H

#include "report/wording.h"

/* " at step 5,000 in validation", as far as those are known. */
void peak_wording_add_moment(GString *text, const double at[AXIS_COUNT], const char *phase);
/* ", when eval.py:31 asked for 6.1 GiB", likewise. */
void peak_wording_add_request(GString *text, const Death *death);
/* The sentences that lead to a finding's rows of owners, such as " It held 36.2 GiB of 40 GiB:". */
void peak_wording_add_held(GString *text, const Finding *finding);
/* One line on the highest peaks of the host and the devices, over all ranks; NULL if nothing was measured. */
char *peak_wording_line(const Results *results);

#endif
