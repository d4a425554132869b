#include "cli/client/spill.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "cli/client/files.hpp"
#include "common/base/quote.hpp"
#include "common/base/random.hpp"

namespace bloomery {
namespace {

// A reader that has left, or a limit on the size of files, would else end the process in a write.
void survive_failed_writes() {
  for (const int number : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(number, SIG_IGN));
}

}  // namespace

std::string spill(std::string_view lines) {
  survive_failed_writes();
  const char* chosen = std::getenv("TMPDIR");
  // The second is in memory, since the first may be on the disk that is full.
  for (const char* folder : {chosen != nullptr && *chosen != 0 ? chosen : "/var/tmp", "/dev/shm"}) {
    const std::string path = fmt::format("{}/bloomery-unwritten-{:016x}.txt", folder, random_id());
    if (OutputFile file; file.open(path) && file.write(lines) && file.commit())
      return fmt::format("in {}", quote(path));
  }
  static_cast<void>(write_out(stderr, lines));
  return "above, on stderr";
}

Result<void> print_or_spill(std::string_view lines) {
  survive_failed_writes();
  for (std::size_t written = 0; written < lines.size();) {
    const ssize_t size =
        TEMP_FAILURE_RETRY(::write(STDOUT_FILENO, lines.data() + written, lines.size() - written));
    if (size < 0) {
      const std::string cause = std::generic_category().message(errno);
      const std::size_t whole = lines.substr(0, written).rfind('\n') + 1;
      return fail(ErrorCode::invalid_request, "cannot write the output: {}. The lines that it lacks are {}{}",
                  cause, spill(lines.substr(whole)),
                  whole < written ? "; it ends in a part of the first" : "");
    }
    written += static_cast<std::size_t>(size);
  }
  return {};
}

}  // namespace bloomery
