/* The made-up machine that all processes of a test share. docs/internals/gpu.md lists the variables that shape it. */
#ifndef STAND_IN_MACHINE_H
#define STAND_IN_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

enum { MACHINE_MAX_DEVICES = 8, MACHINE_PROCESSES = 256, MACHINE_MIB = 1 << 20 };
#define MACHINE_DEVICE_BYTES ((int64_t)4 << 30)
#define MACHINE_NAME "memcurve stand-in (no GPU)"

typedef struct {
    int32_t pid;
    int64_t bytes[MACHINE_MAX_DEVICES];
} MachineProcess;

/* Devices are in nvidia-smi's order here. */
int machine_devices(void);
void machine_uuid(int device, unsigned char uuid[16]);
/* "PREFIX-xxxxxxxx-xxxx-..." */
void machine_uuid_text(int device, const char *prefix, char text[48]);
/* The process in this place of the ledger, if it is alive. */
const MachineProcess *machine_process(int place);
int64_t machine_used_bytes(int device);
/* To this process. False if the device is full. */
bool machine_charge(int device, int64_t bytes);

/* Whether STAND_IN_FAULTS has NAME, or has NAME=N and `occasion` is the Nth or a later one. */
bool machine_fault(const char *name, long occasion);

#endif
