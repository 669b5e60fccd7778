/* Plays the script on its input, on a machine that has been suspended for an hour. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "standin.h"

#ifndef REAL_CLOCK
static _Atomic time_t asleep_s = 3600;

int clock_gettime(clockid_t clock, struct timespec *now) {
    static _Atomic(__typeof__(clock_gettime) *) real;
    if (!real)
        real = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, now);
    now->tv_sec += clock == CLOCK_BOOTTIME ? asleep_s : 0;
    return result;
}
#else
static time_t asleep_s;
#endif

/* "older roctxRangePushA text" calls that function of a libroctx64 that is loaded. */
static void call_older(char *words) {
    static long started;
    long (*function)(const void *) = dlsym(RTLD_DEFAULT, strsep(&words, " "));
    long result = function(words ? words : (void *)started);
    started = words && result > 0 ? result : started;
}

int main(void) {
    static char line[1 << 17];
    for (int status; fgets(line, sizeof line, stdin); fflush(stdout)) {
        line[strcspn(line, "\n")] = 0;
        if (!strncmp(line, "say ", 4)) {
            puts(line + 4);
        } else if (!strcmp(line, "pid")) {
            printf("%d\n", getpid());
        } else if (!strcmp(line, "suspend")) {
            asleep_s += 60;
        } else if (!strncmp(line, "load ", 5)) {
            if (!dlopen(line + 5, RTLD_LAZY | RTLD_GLOBAL))
                return 2;
        } else if (!strncmp(line, "older ", 6)) {
            call_older(line + 6);
        } else if (!strncmp(line, "fork ", 5)) { /* the child plays the rest of the line */
            if (!fork()) {
                close(STDIN_FILENO); /* or its exit would move the parent's place in the script */
                standin_do(line + 5);
                exit(0);
            }
            wait(&status);
            printf("child %d\n", status);
        } else {
            standin_do(line);
        }
    }
    return 0;
}
