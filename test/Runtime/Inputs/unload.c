//===- unload.c - Loads and unloads a library -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <dirent.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int countThreads(void) {
  DIR *tasks = opendir("/proc/self/task");
  int count = 0;
  for (struct dirent *entry; (entry = readdir(tasks));)
    count += entry->d_name[0] != '.';
  closedir(tasks);
  return count;
}

int main(int argc, char **argv) {
  for (int round = 0; round < 2; ++round) {
    void *library = dlopen(argv[1], RTLD_NOW);
    int64_t (*threadCount)(void) = dlsym(library, "quantirThreadCount");
    threadCount();
    printf("loaded: %d\n", countThreads());
    fflush(stdout);

    // The child must not wait for the threads that it did not inherit.
    if (fork() == 0)
      exit(0);
    int status = -1;
    wait(&status);

    dlclose(library);
    // A joined thread stays listed for a moment.
    for (int attempt = 0; attempt < 5000 && countThreads() > 1; ++attempt)
      usleep(1000);
    printf("child: %d, unloaded: %d\n", status, countThreads());
  }
  return 0;
}
