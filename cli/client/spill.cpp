#include "cli/client/spill.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "cli/client/files.hpp"
#include "cli/client/signals.hpp"
#include "common/base/quote.hpp"
#include "common/base/random.hpp"

namespace bloomery {
namespace {

// What is still in a pipe whose reader has left did not get out.
tl::unexpected<Error> spill_undelivered(std::string_view lines, std::size_t written, int error) {
  const std::size_t delivered = written - std::min(written, unread_bytes(STDOUT_FILENO));
  const std::size_t whole = lines.substr(0, delivered).rfind('\n') + 1;
  return fail(ErrorCode::invalid_request, "cannot write the output: {}. The lines that it lacks are {}{}{}",
              std::generic_category().message(error), spill(lines.substr(whole)),
              whole < delivered ? "; it ends in a part of the first" : "",
              error == EPIPE
                  ? ". Any that the reader took and did not handle are lost; dedup --exec loses none"
                  : "");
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
    if (size < 0) return spill_undelivered(lines, written, errno);
    written += static_cast<std::size_t>(size);
  }
  return {};
}

Result<void> await_reader_or_spill(std::string_view lines) {
  // A pipe tells when it has room, but not when it is empty.
  for (Duration pause = 50us; unread_bytes(STDOUT_FILENO) > 0;
       pause = std::min<Duration>(pause * 3 / 2, 20ms)) {
    pollfd interest{.fd = STDOUT_FILENO};
    if (poll(&interest, 1, 0) > 0 && unread_bytes(STDOUT_FILENO) > 0)
      return spill_undelivered(lines, lines.size(), EPIPE);
    std::this_thread::sleep_for(pause);
  }
  return {};
}

}  // namespace bloomery
