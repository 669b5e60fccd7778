/* What the stand-ins for HIP, rocprofiler-register and rocprofiler-sdk share. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* HIP's call table. With no SDK it stays empty, and HIP does nothing. */
struct table {
    void (*perform)(const char *line);
};

void standin_register(const char *name, struct table *table);
/* Starts HIP if need be, and plays a line of a script. sdk.cpp says what a line can be. */
void standin_do(const char *line);

#ifdef __cplusplus
}
#endif
