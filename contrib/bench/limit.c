/*
 * The benchmark's yardsticks, which start processes in the cheapest way that we know of. Given a
 * COUNT, it only starts a program that often. Given a DIR, it also opens and deletes each entry.
 */
#include "config.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static bool repeat(long count, char **words)
{
    while (count > 0 && run(words) == 0)
        count--;
    return count == 0;
}

static bool drain(const char *path, char **words)
{
    struct dirent **names;
    int count = chdir(path) == 0 ? scandir(".", &names, NULL, alphasort) : -1;
    bool ok = count >= 0;
    for (int i = 0; ok && i < count; i++) {
        const char *name = names[i]->d_name;
        if (strncmp(name, "p_", 2) == 0)
            ok = close(STDIN_FILENO) == 0 && open(name, O_RDONLY) == STDIN_FILENO &&
                 run(words) == 0 && unlink(name) == 0;
    }
    return ok;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: limit COUNT|/DIR PROGRAM [ARG]...\n", stderr);
        return 2;
    }
    if (argv[1][0] == '/' ? drain(argv[1], argv + 2) : repeat(strtol(argv[1], NULL, 10), argv + 2))
        return 0;
    fprintf(stderr, "limit: %s failed\n", argv[2]);
    return 1;
}
