/* The stand-in for NVML, which reads the ledger that the stand-in drivers keep. With OLD_DRIVER it has only the
 * first version of each call. It also holds the harness's own declarations to the real header. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stddef.h>
#include <stdio.h>

#include "machine.h"
#include "probe/nvml_abi.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #theirs);
SAME(ABI_INSUFFICIENT_SIZE, NVML_ERROR_INSUFFICIENT_SIZE)
SAME(ABI_MIG_ENABLED, NVML_DEVICE_MIG_ENABLE)
SAME(ABI_MEMORY_VERSION, nvmlMemory_v2)
SAME(sizeof(AbiMemory), sizeof(nvmlMemory_t))
SAME(offsetof(AbiMemory2, used), offsetof(nvmlMemory_v2_t, used))
SAME(sizeof(AbiProcess), sizeof(nvmlProcessInfo_v2_t))
SAME(offsetof(AbiProcess, gpu_instance), sizeof(nvmlProcessInfo_v1_t))

/* Under MIG all devices are instances of this one. Strangers' ids are beyond any that the kernel gives out. */
enum { PARENT = MACHINE_MAX_DEVICES, RESERVED_BYTES = 300 * MACHINE_MIB, STRANGERS = 40, STRANGER_PID = 1 << 23 };

static struct nvmlDevice_st { int number; } handles[PARENT + 1];

static nvmlReturn_t hand_out(nvmlDevice_t *device, int number) {
    handles[number].number = number;
    *device = &handles[number];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void) {
    return machine_fault("nvml-start", 0) ? NVML_ERROR_LIB_RM_VERSION_MISMATCH : NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void) {
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t status) {
    return status == NVML_ERROR_LIB_RM_VERSION_MISMATCH ? "driver and library do not match" : "not supported";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned room) {
    snprintf(version, room, "stand-in");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    *count = machine_fault("nvml-mig", 0) ? 1 : (unsigned)machine_devices();
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    if (index == 0 && machine_fault("nvml-no-permission", 0))
        return NVML_ERROR_NO_PERMISSION;
    return hand_out(device, machine_fault("nvml-mig", 0) ? PARENT : (int)index);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned room) {
    snprintf(name, room, MACHINE_NAME);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned room) {
    machine_uuid_text(device->number, machine_fault("nvml-mig", 0) && device->number != PARENT ? "MIG" : "GPU", uuid);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    if (device->number == PARENT || machine_fault("nvml-no-memory", 0))
        return NVML_ERROR_NOT_SUPPORTED;
    int64_t used = RESERVED_BYTES + machine_used_bytes(device->number);
    *memory = (nvmlMemory_t){MACHINE_DEVICE_BYTES, MACHINE_DEVICE_BYTES - used, used};
    return NVML_SUCCESS;
}

/* Fills in up to `*count` records of `stride` bytes, which all versions begin alike. */
static nvmlReturn_t list(nvmlDevice_t device, bool mps, unsigned *count, void *records, size_t stride) {
    static long occasion;
    if (device->number == PARENT || machine_fault("nvml-no-list", 0))
        return NVML_ERROR_NOT_SUPPORTED;
    if (machine_fault("nvml-gpu-lost", ++occasion))
        return NVML_ERROR_GPU_IS_LOST;
    unsigned room = *count, found = 0;
    int strangers = !mps && machine_fault("nvml-crowd", 0) ? STRANGERS : 0;
    for (int place = -strangers; place < MACHINE_PROCESSES; place++) {
        const MachineProcess *process =
            place >= 0 && (mps == machine_fault("nvml-mps", 0) || machine_fault("nvml-listed-twice", 0))
                ? machine_process(place)
                : NULL;
        nvmlProcessInfo_v1_t record = {STRANGER_PID + place, MACHINE_MIB};
        if (place >= 0 && !(process && process->bytes[device->number]))
            continue;
        if (process)
            record = (nvmlProcessInfo_v1_t){process->pid + (machine_fault("nvml-host-pids", 0) ? STRANGER_PID : 0),
                                            machine_fault("nvml-zero", 0)          ? 0
                                            : machine_fault("nvml-unavailable", 0) ? -1
                                                                                   : process->bytes[device->number]};
        if (found++ < room)
            *(nvmlProcessInfo_v1_t *)((char *)records + (found - 1) * stride) = record;
    }
    *count = found;
    return found > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_v1_t *records) {
    return list(device, false, count, records, sizeof *records);
}

#ifndef OLD_DRIVER
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_v2_t *records) {
    return list(device, false, count, records, sizeof *records);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *count,
                                                        nvmlProcessInfo_v2_t *records) {
    return list(device, true, count, records, sizeof *records);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    nvmlMemory_t first = {0};
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    nvmlReturn_t status = nvmlDeviceGetMemoryInfo(device, &first);
    *memory = (nvmlMemory_v2_t){nvmlMemory_v2, first.total, RESERVED_BYTES, first.free, first.used - RESERVED_BYTES};
    return status;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *mode, unsigned *pending) {
    *mode = *pending = NVML_DEVICE_MIG_ENABLE;
    return device->number == PARENT ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count) {
    *count = 7;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t *instance) {
    return (int)index < machine_devices() ? hand_out(instance, (int)index) : NVML_ERROR_NOT_FOUND;
}
#endif
