/*
 * The benchmark's yardstick: starts a program COUNT times and waits for each. It uses the cheapest
 * way that we know of, so no consumer that starts a process per payload can be faster.
 */
#include "config.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int run(char **words)
{
    int status = -1;
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (pid == 0) {
        execv(words[0], words);
        _exit(127);
    }
    return pid > 0 && waitpid(pid, &status, 0) == pid ? status : -1;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: limit COUNT PROGRAM [ARG]...\n", stderr);
        return 2;
    }
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        if (run(argv + 2) != 0) {
            fprintf(stderr, "limit: %s failed\n", argv[2]);
            return 1;
        }
    }
    return 0;
}
