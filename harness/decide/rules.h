/* What decide() consults. None of it sets a verdict. */
#ifndef MEMCURVE_DECIDE_RULES_H
#define MEMCURVE_DECIDE_RULES_H

#include "decide/decide.h"

/* The rulings of one rank, while they are being made. Those of inner metrics come first. */
typedef struct {
    const RankLedger *ledger;
    Ruling *rulings;
    size_t count;
    const Policy *policy;
    const Owner *culprit; /* that ended the job, or NULL */
} RankCase;

/* reasons.c. The reason for an account's total, which also fixes the ruling's unit, rate and limit. */
Reason reason_of_total(const RankCase *rank, Ruling *ruling, double needed_strength);
/* The reason for one of its owners. */
Reason reason_of_owner(const RankCase *rank, const Ruling *ruling, const Owner *owner, Reason total);
/* Whether a rise that is too brief to judge is too large to pass. */
bool is_large_brief_rise(const Account *account);
const Ruling *ruling_on(const RankCase *rank, const Account *account);

/* forecast.c. What the ranks of a job hold and gain, by the memory that they share. */
typedef struct Demands Demands;
Demands *demands_new(const GPtrArray *ledgers, const Policy *policy);
void demands_free(Demands *demands);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Demands, demands_free)
/* On the stretch's axis. */
Forecast forecast_of(Demands *demands, const Account *account);
/* The owner that used up what the rank ran out of, or else that stood at its limit; NULL for none. */
const Owner *forecast_culprit(Demands *demands, const RankLedger *ledger, Resource resource);

/* death.c. The curve that shows what the rank ran out of; but NULL if that was no memory, or if growth used it up. */
const CurveSummary *death_find_sudden(const RankCase *rank);

/* skew.c. Sets the skew of each of the rulings that has a limit on it. */
void skew_measure(const GPtrArray *shown, const Policy *policy);

#endif
