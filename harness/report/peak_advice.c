/* The first advice that fits is taken. What the owners cannot show, such as whether gradients were on, is put as a
 * condition. */
#include "report/peak_advice.h"

/* An owner counts for advice from this share of the lead's bytes. */
static const double LEAST_OF_LEAD = 0.4;
/* A step is far larger than those before it if it needs so many times as much above the level, and in all. */
static const double FAR_ABOVE_LEVEL = 2, FAR_IN_ALL = 1.2;
enum { LEAST_STEPS_BEFORE = 10 };

static bool counts(const Holdings *holdings, const Holding *holding) {
    return holding < holdings->owners + holdings->count &&
           holding->bytes >= LEAST_OF_LEAD * holdings_lead(holdings)->bytes;
}

static bool has_purpose(const Holdings *holdings, Purpose purpose) {
    for (const Holding *holding = holdings->owners; counts(holdings, holding); holding++)
        if (holding->owner->purpose == purpose)
            return true;
    return false;
}

static bool has_loaded_checkpoint(const Holdings *holdings) {
    for (const Holding *holding = holdings->owners; counts(holdings, holding); holding++) {
        const Stack *stack = holding->owner->stacks->stack;
        if (holding->owner->purpose == PURPOSE_OTHER &&
            (stack_matches(stack, "load (*/torch/serialization.py") || stack_matches(stack, "load* (*/safetensors/")))
            return true;
    }
    return false;
}

static bool is_unusual_step(const Finding *finding) {
    const Peak *peak = finding->holdings.peak;
    const Death *death = finding_death(finding);
    const double *at = death ? death->at : peak->at;
    /* A request that fails sets no record, so the peak may be that of an ordinary step. */
    bool is_ordinary = death && !peak_is_at(peak, death);
    double level = finding->lead.ruling->level, before = is_ordinary ? peak->bytes : peak->highest_before;
    double needed = (is_ordinary ? level : peak->bytes) + (death ? fmax(death->asked, 0) : 0);
    return at[AXIS_STEP] >= LEAST_STEPS_BEFORE && needed >= FAR_IN_ALL * before &&
           needed - level >= FAR_ABOVE_LEVEL * (before - level);
}

static const char *for_phase(const Finding *finding) {
    const Holdings *holdings = &finding->holdings;
    /* Advice excuses nothing, so a phase that the job merely names "checkpoint" is taken at its word. */
    PhaseKind phase = phase_kind(g_intern_string(finding_phase(finding)));
    bool has_activations = has_purpose(holdings, PURPOSE_ACTIVATIONS);
    if (has_loaded_checkpoint(holdings))
        return "A checkpoint that was loaded is in memory at this point. Load it with map_location=\"cpu\" and "
               "mmap=True, and delete it after load_state_dict(), so that it is not held beside the model.";
    if (phase == PHASE_RESUME || phase_kind(ruling_phase(finding->lead.ruling)) == PHASE_RESUME)
        return "This memory comes with resuming. Read the checkpoint into host memory, and free it once the model has "
               "its values, so that it is not held beside the model.";
    if (phase == PHASE_CHECKPOINT)
        return "The checkpoint takes memory beside the model's own. Write it one tensor or one shard at a time, and do "
               "not copy or gather the whole state first.";
    if (phase == PHASE_VALIDATION && has_activations)
        return "Validation holds activations. If gradients are on, run it under torch.no_grad(). If it gathers its "
               "outputs, reduce each batch to its metrics at once.";
    if (phase & (PHASE_TRAIN | PHASE_INFERENCE) && (has_activations || has_purpose(holdings, PURPOSE_DATA)) &&
        !holdings->beside && is_unusual_step(finding))
        return "This step needs far more than any before it, as it does if a batch is far larger than the others. Cap "
               "the size of a sample, or fill each batch up to a number of tokens or pixels.";
    return phase == PHASE_INFERENCE && has_activations ? "Inference holds activations. If gradients are on, run it "
                                                         "under torch.no_grad(). Otherwise use smaller "
                                                         "batches, and keep only what you need of each."
                                                       : NULL;
}

/* Where the owners are the lesser part, no advice on them would help much. */
static const char *for_rest(const Holdings *holdings) {
    Role role = holdings->peak->metric.role;
    if (holdings->beside || holdings->peak->rest <= peak_explained(holdings->peak))
        return NULL;
    if (role == ROLE_RESIDENT)
        return "Most of this memory is in no known block. If host.free is high in verdict.csv, malloc holds it free: "
               "try "
               "MALLOC_MMAP_THRESHOLD_=131072, MALLOC_ARENA_MAX=2 or jemalloc.";
    return metric_traits(role)->on_device && role != ROLE_ALLOCATED
               ? "Most of this memory is in no known block. Compare allocated, reserved and used memory in "
                 "verdict.csv, "
                 "to tell the allocator's cache from what the driver and its libraries take."
               : NULL;
}

static const char *for_owners(const Finding *finding) {
    static const char *const BY_PURPOSE[PURPOSE_COUNT] = {
        [PURPOSE_PARAMETERS] = "Parameters lead. Keep one copy of the model, store it in a smaller type such as "
                               "bfloat16, or shard it with FSDP.",
        [PURPOSE_GRADIENTS] = "The backward pass leads. Free gradients with zero_grad(set_to_none=True), give DDP "
                              "gradient_as_bucket_view=True, or shard them with FSDP.",
        [PURPOSE_OPTIMIZER] = "The optimizer leads. Shard its state, or choose one that keeps less. With foreach=False "
                              "or fused=True its step needs no copy of all the parameters.",
        [PURPOSE_ACTIVATIONS] = "Activations lead. Let go of each micro-batch's outputs once its backward pass has "
                                "run, use smaller batches, or recompute them with activation checkpointing.",
        [PURPOSE_DATA] = "Data leads. Use smaller batches, fewer workers or a lower prefetch_factor, and read large "
                         "samples in parts.",
        [PURPOSE_CODE] = "Imported code leads. Import less, or allow more memory.",
        [PURPOSE_OTHER] = "Free what the largest lines hold before this point, or have them work on smaller pieces.",
    };
    const Death *death = finding_death(finding);
    const char *advice = for_rest(&finding->holdings);
    advice = advice ? advice : for_phase(finding);
    if (advice)
        return advice;
    if (death && death->asked > finding->holdings.bytes)
        return "That one request is for more than all that the job held. Check its shape, or compute it in pieces.";
    return finding->holdings.beside ? "Spread what this rank alone holds over all ranks, or free it."
                                    : BY_PURPOSE[holdings_lead(&finding->holdings)->owner->purpose];
}

const char *peak_advice_for(const Finding *finding) {
    const Death *death = finding_death(finding);
    if (part_is_stray(&finding->lead))
        return "Load checkpoints with map_location, and set the rank's device before its first CUDA call.";
    if (death && death->resource == RESOURCE_SHARED_MEMORY)
        return "Give /dev/shm more room, as with Docker's --shm-size, or use fewer workers and smaller batches.";
    if (death && death->unused >= death->asked)
        return "The allocator had enough free, but in pieces that were each too small. Set "
               "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or pad the inputs to fewer shapes.";
    return finding->holdings.count
               ? for_owners(finding)
               : "Look at what that phase loads or keeps, or `memcurve compare` this run with one that passes.";
}
