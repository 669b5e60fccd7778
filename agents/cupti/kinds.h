#ifndef JANUS_CUPTI_KINDS_H
#define JANUS_CUPTI_KINDS_H

#include "adapter.h"

/* Returns the metrics that will be delivered. `late` says that CUDA has run untraced. */
uint32_t kinds_enable(uint32_t metrics, bool late);
void kinds_disable(void);
/* Once they have been enabled: for a pause, and its end. */
void kinds_switch(bool on);
/* These tell the user of work in graphs that CUPTI does not record. */
void note_graph_launch(void);
void note_graph_for_device(void);

#endif
