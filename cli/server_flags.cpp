#include <algorithm>
#include <memory>
#include <utility>

#include "cli/flag_table.hpp"
#include "cli/flag_values.hpp"
#include "cli/machine.hpp"
#include "cli/memory_plan.hpp"
#include "cli/security_flags.hpp"
#include "common/base/limits.hpp"
#include "common/base/quote.hpp"

namespace bloomery {
namespace {

using Kind = Flag::Kind;

constexpr std::uint32_t most_threads = 1024;

Result<std::string> parse_folder(std::string_view text) {
  if (text.empty()) return fail(ErrorCode::invalid_request, "the folder's name is empty");
  return std::string{text};
}

Flag http_listen_flag(Address& field) {
  return {"listen",
          "HOST:PORT",
          "Where clients reach the HTTP API",
          default_http_address,
          Kind::optional,
          into(field, parse_address)};
}

Flag resp_listen_flag(std::optional<Address>& field) {
  return {"resp-listen",
          "HOST:PORT",
          "Where Redis clients reach RedisBloom's commands; by default nowhere",
          "",
          Kind::optional,
          into(field, parse_address)};
}

Flag etcd_flag(std::vector<std::string>& field) {
  return {"etcd",
          "URL[,URL]",
          "The client URLs of etcd",
          "",
          Kind::required_list,
          [&field](std::string_view text) -> Result<void> {
            field.emplace_back(text);
            return {};
          }};
}

Flag cluster_flag(std::string& field) {
  return {"cluster", "NAME",         "Clusters of different names can share one etcd",
          "default", Kind::optional, into(field, parse_label)};
}

// The rest is for the kernel and its cache of files.
Flag max_memory_flag(std::uint64_t& field) {
  return {"max-memory",
          "SIZE",
          "Memory for the whole process, from 128MiB; by default 3/4 of the cgroup's or the machine's",
          fmt::format("{}MiB", usable_memory_bytes() / 4 * 3 / limits::mib),
          Kind::optional,
          into(field, parse_bytes)};
}

Flag request_timeout_flag(Duration& field) {
  return {"request-timeout",
          "TIME",
          "How long to keep trying a shard before answering 503",
          "10s",
          Kind::optional,
          into(field, parse_duration)};
}

Flag threads_flag(std::uint32_t& field) {
  return {"threads",
          "N",
          "Event loops; by default one for each CPU that it may use",
          std::to_string(std::min(usable_cpus(), most_threads)),
          Kind::optional,
          into(field, count_up_to(most_threads))};
}

// Its default is left to fit_threads().
Flag threads_within_memory_flag(std::uint32_t& field) {
  Flag flag = threads_flag(field);
  flag.help += ", and for each 32MiB of --max-memory at most";
  flag.fallback.clear();
  return flag;
}

Result<void> fit_threads(std::uint64_t max_memory_bytes, std::uint32_t& threads) {
  if (max_memory_bytes < MemoryPlan::least_bytes) {
    return fail(ErrorCode::invalid_request,
                "--max-memory is {}MiB, and the process cannot keep to less than {}MiB; give it that or more",
                max_memory_bytes / limits::mib, MemoryPlan::least_bytes / limits::mib);
  }
  const std::uint64_t affordable = max_memory_bytes / MemoryPlan::least_bytes_per_thread;
  if (threads == 0)
    threads = static_cast<std::uint32_t>(std::min<std::uint64_t>({usable_cpus(), most_threads, affordable}));
  if (threads <= affordable) return {};
  return fail(ErrorCode::invalid_request,
              "--threads {} needs a --max-memory of {}MiB; raise that, or use {} threads", threads,
              threads * MemoryPlan::least_bytes_per_thread / limits::mib, affordable);
}

Flag log_level_flag(spdlog::level::level_enum& field) {
  return {"log-level", "LEVEL",        "debug, info, warn, error or off",
          "info",      Kind::optional, into(field, parse_log_level)};
}

Flag log_format_flag(LogFormat& field) {
  return {"log-format", "FORMAT",       "text or json; the log goes to stderr",
          "text",       Kind::optional, into(field, parse_log_format)};
}

template <class Options>
Result<Command> secured(Options options, SecurityFlags& flags) {
  Result<Security> security = flags.finish();
  if (!security) return fail(security.error());
  options.security = *std::move(security);
  return check_exposure(options).map([&options] { return Command{std::move(options)}; });
}

template <class Options>
Result<Command> secured_front(const Options& options, SecurityFlags& flags) {
  Result<Command> command = secured(options, flags);
  if (!command || !options.resp_listen || is_loopback(*options.resp_listen)) return command;
  const Security& security = std::get<Options>(*command).security;
  if (security.allow_anonymous || security.trusted_network || !security.token.empty() ||
      !security.read_token.empty())
    return command;
  return fail(
      ErrorCode::invalid_request,
      "--resp-listen {} is open to other machines; give --token, or --allow-anonymous to let anyone in",
      to_string(*options.resp_listen));
}

CommandSpec serve_command() {
  const auto options = std::make_shared<ServeOptions>();
  const auto security = std::make_shared<SecurityFlags>(SecurityFlags::Role::serve);
  return {.name = "serve",
          .help = "Run everything in one process, with no etcd",
          .flags = security->after({http_listen_flag(options->listen),
                                    resp_listen_flag(options->resp_listen),
                                    {"data", "DIR", "Where filters are stored", "./bloomery-data",
                                     Kind::optional, into(options->data, parse_folder)},
                                    max_memory_flag(options->max_memory_bytes),
                                    request_timeout_flag(options->request_timeout),
                                    threads_within_memory_flag(options->threads),
                                    log_level_flag(options->log_level),
                                    log_format_flag(options->log_format)}),
          .finish = [options, security] {
            return fit_threads(options->max_memory_bytes, options->threads).and_then([&] {
              return secured_front(*options, *security);
            });
          }};
}

Result<Command> finish_node(NodeOptions node, SecurityFlags& security) {
  if (const Result<void> fits = fit_threads(node.max_memory_bytes, node.threads); !fits)
    return fail(fits.error());
  if (node.listen.port == 0) return fail(ErrorCode::invalid_request, "--listen: peers cannot dial port 0");
  if (node.advertise.host.empty()) {
    node.advertise = {is_wildcard(node.listen) ? host_name() : node.listen.host, node.listen.port};
  }
  const std::string advertised = to_string(node.advertise);
  if (is_wildcard(node.advertise) || node.advertise.port == 0 || !parse_address(advertised)) {
    return fail(ErrorCode::invalid_request, "peers cannot dial {}; give --advertise an address that they can",
                quote(advertised));
  }
  if (node.name.empty()) node.name = advertised;
  return secured(std::move(node), security);
}

CommandSpec node_command() {
  const auto options = std::make_shared<NodeOptions>();
  const auto security = std::make_shared<SecurityFlags>(SecurityFlags::Role::node);
  return {
      .name = "node",
      .help = "Run a storage node of a cluster",
      .flags = security->after(
          {etcd_flag(options->etcd),
           {"listen", "HOST:PORT", "Where routers and other nodes connect", "", Kind::required,
            into(options->listen, parse_address)},
           {"data", "DIR", "Where its shards are stored", "", Kind::required,
            into(options->data, parse_folder)},
           {"advertise", "HOST:PORT", "What others dial; by default --listen, with the host name for 0.0.0.0",
            "", Kind::optional, into(options->advertise, parse_address)},
           {"name", "NAME", "Its name in the cluster; by default the advertised address", "", Kind::optional,
            into(options->name, parse_label)},
           {"zone", "NAME", "Replicas go to distinct zones where they can", "", Kind::optional,
            into(options->zone, parse_label)},
           {"replicas", "N", "Copies of each shard, fixed by the first node; 3 if it names none", "",
            Kind::optional, into(options->replicas, count_up_to(limits::replicas))},
           {"shards", "N", "Shards in the cluster, fixed by the first node; 64 if it names none", "",
            Kind::optional, into(options->shards, count_up_to(limits::shards))},
           {"http-listen", "HOST:PORT", "Where to serve /healthz, /readyz and /metrics", "", Kind::optional,
            into(options->http_listen, parse_address)},
           cluster_flag(options->cluster),
           {"join", "", "Let a new node into the running cluster of the default name", "", Kind::toggle,
            into(options->join, parse_switch)},
           {"replace", "", "Let a new data directory take the place of the member of this --name", "",
            Kind::toggle, into(options->replace, parse_switch)},
           max_memory_flag(options->max_memory_bytes),
           threads_within_memory_flag(options->threads),
           log_level_flag(options->log_level),
           log_format_flag(options->log_format)}),
      .finish = [options, security] { return finish_node(*options, *security); }};
}

CommandSpec router_command() {
  const auto options = std::make_shared<RouterOptions>();
  const auto security = std::make_shared<SecurityFlags>(SecurityFlags::Role::router);
  return {.name = "router",
          .help = "Run a stateless front of a cluster",
          .flags =
              security->after({etcd_flag(options->etcd), http_listen_flag(options->listen),
                               resp_listen_flag(options->resp_listen), cluster_flag(options->cluster),
                               request_timeout_flag(options->request_timeout), threads_flag(options->threads),
                               log_level_flag(options->log_level), log_format_flag(options->log_format)}),
          .finish = [options, security] { return secured_front(*options, *security); }};
}

CommandSpec repair_command() {
  const auto options = std::make_shared<RepairOptions>();
  return {.name = "repair",
          .help = "List what a stopped serve has lost to damage, and save the rest",
          .flags = {{"data", "DIR", "Its data directory", "./bloomery-data", Kind::optional,
                     into(options->data, parse_folder)},
                    {"accept-loss", "", "Give up the damaged parts; without this, nothing is changed", "",
                     Kind::toggle, into(options->accept_loss, parse_switch)}},
          .finish = [options]() -> Result<Command> { return *options; }};
}

}  // namespace

std::vector<CommandSpec> server_commands() {
  return {serve_command(), node_command(), router_command(), repair_command()};
}

}  // namespace bloomery
