#ifndef JANUS_ROCM_ROCTX_H
#define JANUS_ROCM_ROCTX_H

#include "sdk.h"

/* From librocprofiler-sdk-roctx. */
sdk_on_callback on_marker;

/* Listens to the older libroctx64, which the SDK does not, if the program has loaded it by now. */
void roctx_look(void);

#endif
