#ifndef JANUS_CUPTI_RECORDS_H
#define JANUS_CUPTI_RECORDS_H

#include "adapter.h"

void say_migrations_are_unmeasured(void);
size_t records_decode(uint8_t *buffer, size_t length);

#endif
