#ifndef STAND_IN_RUNTIME_H
#define STAND_IN_RUNTIME_H

#include <cuda_runtime_api.h>

#include "driver.h"

/* Notes an error for cudaGetLastError(), and returns it. */
cudaError_t runtime_outcome(int status);

#endif
