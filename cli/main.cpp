#include <fcntl.h>
#include <unistd.h>

#include <exception>
#include <variant>

#include "cli/client/cluster_command.hpp"
#include "cli/client/filter_command.hpp"
#include "cli/client/key_command.hpp"
#include "cli/client/transfer_command.hpp"
#include "cli/flags.hpp"
#include "cli/logging.hpp"
#include "cli/run_repair.hpp"
#include "cli/servers.hpp"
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

int run_command(const Command& command) {
  return std::visit(Overloaded{[](const Exit& exit) { return exit.report(); },
                               [](const FilterCommand& filter) { return run_filter_command(filter); },
                               [](const KeyCommand& keys) { return run_key_command(keys); },
                               [](const ClusterCommand& cluster) { return run_cluster_command(cluster); },
                               [](const TransferCommand& transfer) { return run_transfer_command(transfer); },
                               [](const RepairOptions& repair) { return run_repair(repair); },
                               [](const auto& server) {
                                 const Result<void> outcome = run(server);
                                 if (!outcome) exit_at_once(outcome.error().message);
                                 return 0;
                               }},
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
