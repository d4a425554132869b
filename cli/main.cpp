#include <fcntl.h>
#include <unistd.h>

#include <exception>
#include <variant>

#include "cli/client/clients.hpp"
#include "cli/flags/flags.hpp"
#include "cli/migrate/migrate.hpp"
#include "cli/process/logging.hpp"
#include "cli/server/servers.hpp"
#include "common/base/overloaded.hpp"

namespace bloomery {
namespace {

// A file or a socket would else get the number of a closed stream, and with it the answers or the log. To
// read stdin or to write stdout still fails.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDOUT_FILENO ? O_RDONLY : O_WRONLY);
  }
}

int exit_code_of(int code) { return code; }

int exit_code_of(const Result<void>& outcome) {
  if (!outcome) exit_at_once(outcome.error().message);
  return 0;
}

int run_command(const Invocation& command) {
  return std::visit(Overloaded{[](const Exit& exit) { return exit.report(); },
                               [](const auto& options) { return exit_code_of(run(options)); }},
                    command);
}

}  // namespace
}  // namespace bloomery

int main(int argc, char** argv) {
  bloomery::occupy_closed_streams();
  try {
    return bloomery::run_command(bloomery::parse_flags(argc, argv));
  } catch (const std::exception& error) {
    bloomery::exit_at_once(error.what());
  }
}
