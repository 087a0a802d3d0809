/* The library that the CUDA driver loads through CUDA_INJECTION64_PATH. It follows the driver's memory calls with
 * CUPTI, which sees them even from a static runtime, NCCL and cuBLAS, where a preload would not. */
#include <errno.h>
#include <pthread.h>
#include <time.h>

#include "abi.h"
#include "ledger.h"
#include "memcurve.h"

#define EXPORT __attribute__((visibility("default")))

static const struct {
    uint32_t id;
    CallKind kind;
} CALLS[] = {
#define LIST_CALL(name, id, kind) {id, kind},
    FOR_EACH_DRIVER_CALL(LIST_CALL)};

static struct {
    int (*subscribe)(void **, void (*)(void *, int, uint32_t, const void *), void *);
    int (*unsubscribe)(void *);
    int (*enable)(uint32_t, void *, int, uint32_t);
    int (*device_of)(void *, uint32_t *);
    void *subscriber;
    pthread_mutex_t lock;
    bool has_had_its_turn, is_counting, is_identified[PLACE_PINNED];
} cupti = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void stop_counting(const char *why) {
    char notice[200];
    snprintf(notice, sizeof notice, "%s, so the driver's allocations have no call sites", why);
    memcurve_describe("notice.cupti", notice);
    cupti.is_counting = false;
    ledger_withdraw();
}

static void *describe_uuid(void *ordinal) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    int (*get_device)(int *, int) = driver ? dlsym(driver, "cuDeviceGet") : NULL;
    int (*get_uuid)(unsigned char *, int) = driver ? dlsym(driver, "cuDeviceGetUuid_v2") : NULL;
    unsigned char uuid[16];
    char key[32], text[2 * sizeof uuid + 1];
    int device = 0;
    if (!get_device || !get_uuid || get_device(&device, (int)(intptr_t)ordinal) != 0 || get_uuid(uuid, device) != 0)
        return NULL;
    for (size_t i = 0; i < sizeof uuid; i++)
        snprintf(text + 2 * i, 3, "%02x", uuid[i]);
    snprintf(key, sizeof key, "device%d.uuid", (int)(intptr_t)ordinal);
    memcurve_describe(key, text);
    return NULL;
}

/* A callback may not call the driver, so another thread does; and the driver may hold a lock, so the wait is short. */
static void identify(int ordinal) {
    pthread_t thread;
    struct timespec deadline;
    if (cupti.is_identified[ordinal])
        return;
    cupti.is_identified[ordinal] = true;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (pthread_create(&thread, NULL, describe_uuid, (void *)(intptr_t)ordinal) == 0 &&
        pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
}

static bool is_followed(uint32_t ordinal) {
    if (ordinal < PLACE_PINNED)
        identify((int)ordinal);
    return ordinal < PLACE_PINNED;
}

static bool add_on_device(const AbiCall *call, uint64_t address, uint64_t bytes, const void *owner) {
    uint32_t ordinal = 0;
    return cupti.device_of(call->context, &ordinal) != 0 || !is_followed(ordinal) ||
           ledger_add_block(address, bytes, (int)ordinal, owner);
}

static bool add_handle(uint64_t handle, uint64_t bytes, const AbiProperties *properties) {
    if (properties->location_type != ABI_LOCATION_DEVICE)
        return ledger_add_handle(handle, bytes, PLACE_PINNED);
    return !is_followed((uint32_t)properties->location) || ledger_add_handle(handle, bytes, properties->location);
}

static uint64_t word_at(uint64_t pointer) {
    return pointer ? *(const uint64_t *)pointer : 0;
}

static bool after_success(CallKind kind, const AbiCall *call) {
    const uint64_t *words = call->parameters;
    switch (kind) {
    case CALL_ALLOCATE:
        return add_on_device(call, word_at(words[0]), words[1], call->context);
    case CALL_ALLOCATE_PITCHED:
        return add_on_device(call, word_at(words[0]), word_at(words[1]) * words[3], call->context);
    case CALL_ALLOCATE_POOLED:
        return add_on_device(call, word_at(words[0]), words[1], NULL);
    case CALL_PIN:
    case CALL_REGISTER:
        return ledger_add_block(kind == CALL_PIN ? word_at(words[0]) : words[0], words[1], PLACE_PINNED, call->context);
    case CALL_CREATE:
        return add_handle(word_at(words[0]), words[1], (const AbiProperties *)words[2]);
    case CALL_MAP:
        return ledger_map(words[0], words[1], words[3]);
    case CALL_RETAIN:
        ledger_refer(word_at(words[0]), 1);
        return true;
    default:
        return true;
    }
}

/* Before the driver acts, or another thread could be given the same address first. */
static void before(CallKind kind, const uint64_t *words) {
    if (kind == CALL_FREE)
        ledger_remove_block(words[0]);
    else if (kind == CALL_RELEASE)
        ledger_refer(words[0], -1);
    else if (kind == CALL_UNMAP)
        ledger_unmap(words[0], words[1]);
}

static void on_driver_call(uint32_t id, const AbiCall *call) {
    for (size_t i = 0; i < sizeof CALLS / sizeof *CALLS; i++) {
        if (CALLS[i].id != id)
            continue;
        if (call->site == ABI_ENTER)
            before(CALLS[i].kind, call->parameters);
        else if (*call->status == 0 && !after_success(CALLS[i].kind, call))
            stop_counting("the host ran out of memory");
    }
}

static void on_callback(void *unused, int domain, uint32_t id, const void *data) {
    int saved_errno = errno;
    pthread_mutex_lock(&cupti.lock);
    if (cupti.is_counting && domain == ABI_DRIVER_DOMAIN)
        on_driver_call(id, data);
    else if (cupti.is_counting && domain == ABI_RESOURCE_DOMAIN && id == ABI_CONTEXT_ENDS)
        ledger_end_context(*(void *const *)data);
    pthread_mutex_unlock(&cupti.lock);
    errno = saved_errno;
}

/* Returns why not, or NULL. */
static const char *subscribe(void) {
    void *library = cupti_open();
    if (!library || !(cupti.subscribe = dlsym(library, "cuptiSubscribe")) ||
        !(cupti.unsubscribe = dlsym(library, "cuptiUnsubscribe")) ||
        !(cupti.enable = dlsym(library, "cuptiEnableCallback")) ||
        !(cupti.device_of = dlsym(library, "cuptiGetDeviceId")))
        return "libcupti was not found (MEMCURVE_CUPTI can name it)";
    void *subscriber = NULL;
    int status = cupti.subscribe(&subscriber, on_callback, NULL);
    if (status != 0)
        return status == ABI_ANOTHER_SUBSCRIBER ? "another profiler holds CUPTI and memcurve stepped aside"
                                                : "CUPTI did not start (does its version suit the driver?)";
    status = cupti.enable(1, subscriber, ABI_RESOURCE_DOMAIN, ABI_CONTEXT_ENDS);
    for (size_t i = 0; i < sizeof CALLS / sizeof *CALLS; i++)
        status |= cupti.enable(1, subscriber, ABI_DRIVER_DOMAIN, CALLS[i].id);
    /* Seeing an allocation and not its release would be a false alarm, so it is all or nothing. */
    if (status != 0)
        cupti.unsubscribe(subscriber);
    else
        cupti.subscriber = subscriber;
    return status != 0 ? "CUPTI refused a callback" : NULL;
}

EXPORT int InitializeInjection(void) {
    if (__atomic_test_and_set(&cupti.has_had_its_turn, __ATOMIC_RELAXED) || !getenv("MEMCURVE_CHANNEL"))
        return 1;
    const char *obstacle = subscribe();
    dlerror();
    pthread_mutex_lock(&cupti.lock);
    cupti.is_counting = true;
    if (obstacle)
        stop_counting(obstacle);
    else
        ledger_open();
    pthread_mutex_unlock(&cupti.lock);
    return 1;
}

/* For the Python adapter, when the job starts a profiler of its own: CUPTI takes one subscriber. */
EXPORT void memcurve_cupti_yield(void) {
    __atomic_store_n(&cupti.has_had_its_turn, true, __ATOMIC_RELAXED);
    pthread_mutex_lock(&cupti.lock);
    void *subscriber = cupti.subscriber;
    cupti.subscriber = NULL;
    if (subscriber)
        stop_counting("the job started a profiler and memcurve left CUPTI to it");
    pthread_mutex_unlock(&cupti.lock);
    if (subscriber)
        cupti.unsubscribe(subscriber);
}
