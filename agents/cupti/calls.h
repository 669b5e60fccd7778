#ifndef JANUS_CUPTI_CALLS_H
#define JANUS_CUPTI_CALLS_H

#include "adapter.h"

/* `subscriber` is NULL if there is none. */
void calls_enable(CUpti_SubscriberHandle subscriber, uint32_t metrics);
void calls_disable(void);
/* Once they have been enabled: for a pause, and its end. */
void calls_switch(CUpti_SubscriberHandle subscriber, bool on);
void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data);

#endif
