/* What the files of the attach adapter share. It is what agents/loader loads. */
#ifndef JANUS_ATTACH_H
#define JANUS_ATTACH_H

#include <limits.h>

#include "janus.h"

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

/* adapters.c. The path of a file that is installed beside this library. */
bool installed(const char *name, char path[PATH_MAX]);

/* Each is called again and again. `before_exit` is registered anew for each library that appears,
 * so that it runs before that library's destructors. */
void start_cuda(void (*before_exit)(void));
void start_operator_names(void (*before_exit)(void));
void stop_adapters(void);
void forget_adapters(void);

/* python.c. The hook is switched on a thread of its own, since the GIL may be long in coming. */
void want_python(const char *hook_options); /* NULL for off */
bool python_is_behind(void);                /* which also sends the thread, if it is needed */
bool python_has_come(void);                 /* since it was last wanted */
void python_after_fork(void);

#endif
