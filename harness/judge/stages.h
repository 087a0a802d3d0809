/* The judge's inner stages, in the order in which they run. */
#ifndef MEMCURVE_STAGES_H
#define MEMCURVE_STAGES_H

#include "judge/judge.h"

/* The findings of one rank, which lie side by side in the judgement. */
typedef struct {
    Finding **items;
    size_t count;
} RankFindings;

/* sites.c. Takes the bytes of suppressed sites out of `series`, and returns their mean rate. */
double sites_excuse(const RankCurves *rank, const Policy *policy, const Curve *curve, Axis axis, Series *series);
void sites_rank(Judgement *judgement, const RankCurves *rank, const Policy *policy, const Finding *finding);
/* verdict.c */
void verdict_decide(Finding *finding, const Policy *policy);
/* kind.c */
void kind_explain(RankFindings rank, const Policy *policy);
/* skew.c */
void skew_check(GPtrArray *findings, const Policy *policy);
/* forecast.c */
void forecast_all(GPtrArray *findings, const Policy *policy);

#endif
