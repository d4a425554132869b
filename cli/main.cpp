#include <exception>
#include <variant>

#include "cli/client/cluster_command.hpp"
#include "cli/client/transfer_command.hpp"
#include "cli/flags.hpp"
#include "cli/logging.hpp"
#include "cli/servers.hpp"
#include "common/base/overloaded.hpp"

namespace bloomery {
namespace {

int report_failure(std::string_view cause) { return Exit{1, fmt::format("bloomery: {}\n", cause)}.report(); }

int run_command(const Command& command) {
  return std::visit(Overloaded{[](const Exit& exit) { return exit.report(); },
                               [](const ClusterCommand& cluster) { return run_cluster_command(cluster); },
                               [](const TransferCommand& transfer) { return run_transfer_command(transfer); },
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
  try {
    return bloomery::run_command(bloomery::parse_flags(argc, argv));
  } catch (const std::exception& error) {
    return bloomery::report_failure(error.what());
  }
}
