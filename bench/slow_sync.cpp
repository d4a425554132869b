// For LD_PRELOAD: delays each fsync and fdatasync by as many milliseconds as the file $SLOW_SYNC_FILE says at
// that moment, and not at all while there is no such file.

#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace {

int delayed(long call, int file) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
  if (const char* path = std::getenv("SLOW_SYNC_FILE")) {
    int milliseconds = 0;
    std::ifstream{path} >> milliseconds;
    std::this_thread::sleep_for(std::chrono::milliseconds{milliseconds});
  }
  return static_cast<int>(syscall(call, file));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" int fsync(int file) { return delayed(SYS_fsync, file); }
extern "C" int fdatasync(int file) { return delayed(SYS_fdatasync, file); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
