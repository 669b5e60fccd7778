#ifndef JANUS_ROCM_RECORDS_H
#define JANUS_ROCM_RECORDS_H

#include "sdk.h"

sdk_on_buffer on_buffer;

/* Before any buffer, and again in a forked child, which inherits its parent's records. */
void records_begin(bool forked);

#endif
