/* Starts CUDA, then plays the script on its input. See script.c for what a script can say.
 * Its arguments are libraries to load first. Without a stand-in CUPTI, CUDA's lines do nothing. */
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../../agents/public/include/janusmon.h"

static int find_cupti(struct dl_phdr_info *object, size_t size, void *found) {
    (void)size;
    *(const char **)found = strstr(object->dlpi_name, "libcupti") ? object->dlpi_name : NULL;
    return *(const char **)found != NULL;
}

/* "step_aside 1" calls janus_cupti_step_aside(1), as the Python side does. */
static void call_adapter(char *words) {
    char name[64];
    snprintf(name, sizeof name, "janus_cupti_%s", strsep(&words, " "));
    void (*function)(bool) = dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_LAZY), name);
    function(words && atoi(words));
}

int main(int count, char **arguments) {
    for (int at = 1; at < count; at++)
        if (!dlopen(arguments[at], RTLD_LAZY))
            return 2;
    int (*initialize)(unsigned) = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuInit");
    initialize(0);
    const char *cupti = NULL;
    dl_iterate_phdr(find_cupti, &cupti);
    void (*perform)(char *) = cupti ? dlsym(dlopen(cupti, RTLD_LAZY), "standin_do") : NULL;
    static char line[1 << 17];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = 0;
        if (!strncmp(line, "say ", 4))
            puts(line + 4);
        else if (!strcmp(line, "pid"))
            printf("%d\n", getpid());
        else if (!strcmp(line, "which"))
            puts(cupti ? cupti : "none");
        else if (!strcmp(line, "step"))
            janusmon_step();
        else if (!strncmp(line, "adapter ", 8))
            call_adapter(line + 8);
        else if (!strncmp(line, "_exit ", 6))
            _exit(atoi(line + 6));
        else if (!strncmp(line, "exit ", 5))
            exit(atoi(line + 5));
        else if (!strcmp(line, "fork")) {
            int status;
            if (!fork()) {
                close(STDIN_FILENO); /* or its exit would move the parent's place in the script */
                exit(0);
            }
            wait(&status);
            printf("child %d\n", status);
        } else if (perform)
            perform(line);
        fflush(stdout);
    }
    return 0;
}
