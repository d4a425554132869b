#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "cli/flags/flag_table.hpp"
#include "cli/flags/security_flags.hpp"
#include "cli/process/machine.hpp"
#include "common/base/limits.hpp"
#include "common/base/quote.hpp"

namespace bloomery {
namespace {

constexpr std::uint32_t most_threads = 1024;

// With less, what does not shrink in a MemoryPlan would leave the filters nothing.
constexpr std::uint64_t least_memory = 128 * limits::mib;
constexpr std::uint64_t least_memory_per_thread = 32 * limits::mib;

// Below this, the pages that both halves keep would be much of a partition.
constexpr std::uint64_t least_split_bytes = 256 * limits::kib;

auto into_folder(std::filesystem::path& field) {
  return into(field, non_empty("the folder's name is empty"));
}

Flag http_listen_flag(Address& field) {
  return option("listen", "HOST:PORT", "Where clients reach the HTTP API", into(field, parse_address),
                default_http_address);
}

Flag resp_listen_flag(std::optional<Address>& field) {
  return option("resp-listen", "HOST:PORT",
                "Where Redis clients reach RedisBloom's commands; by default nowhere",
                into(field, parse_address));
}

Flag etcd_flag(std::vector<std::string>& field) {
  const auto store = [&field](std::string_view text) -> Result<void> {
    field.emplace_back(text);
    return {};
  };
  return {"etcd", "URL[,URL]", "The client URLs of etcd", "", Flag::Kind::required_list, store};
}

Flag cluster_flag(std::string& field) {
  return option("cluster", "NAME", "Clusters of different names can share one etcd", into(field, parse_label),
                "default");
}

// The rest is for the kernel and its cache of files.
Flag max_memory_flag(std::uint64_t& field) {
  return option("max-memory", "SIZE",
                "Memory for the whole process, from 128MiB; by default 3/4 of the cgroup's or the machine's",
                into(field, parse_bytes), fmt::format("{}MiB", usable_memory_bytes() / 4 * 3 / limits::mib));
}

Flag split_at_flag(std::uint64_t& field) {
  const auto parse = [](std::string_view text) {
    return parse_bytes(text).and_then([text](std::uint64_t bytes) -> Result<std::uint64_t> {
      if (bytes >= least_split_bytes) return bytes;
      return fail(ErrorCode::invalid_request, "{} is too small; give {}KiB or more", quote(text),
                  least_split_bytes / limits::kib);
    });
  };
  return option("split-at", "SIZE", "A partition that grows past this splits in two; from 256KiB",
                into(field, parse), "64MiB");
}

Flag scrub_every_flag(std::optional<Duration>& field) {
  return option("scrub-every", "TIME", "How often to read all stored pages, and repair damage; or never",
                into(field, parse_period), "24h");
}

Flag replace_after_flag(std::optional<Duration>& field) {
  return option("replace-after", "TIME",
                "A member that has been down this long has its replicas made anew on the others; or never",
                into(field, parse_period), "10min");
}

Flag request_timeout_flag(Duration& field) {
  return option("request-timeout", "TIME", "How long to keep trying a shard before answering 503",
                into(field, parse_duration), "10s");
}

Flag threads_flag(std::uint32_t& field) {
  return option("threads", "N", "Event loops; by default one for each CPU that it may use",
                into(field, count_up_to(most_threads)),
                std::to_string(std::min(usable_cpus(), most_threads)));
}

// Its default is left to fit_threads().
Flag threads_within_memory_flag(std::uint32_t& field) {
  Flag flag = threads_flag(field);
  flag.help += ", and for each 32MiB of --max-memory at most";
  flag.fallback.clear();
  return flag;
}

Result<void> fit_threads(std::uint64_t max_memory_bytes, std::uint32_t& threads) {
  if (max_memory_bytes < least_memory) {
    return fail(ErrorCode::invalid_request,
                "--max-memory is {}MiB, and the process cannot keep to less than {}MiB; give it that or more",
                max_memory_bytes / limits::mib, least_memory / limits::mib);
  }
  const std::uint64_t affordable = max_memory_bytes / least_memory_per_thread;
  if (threads == 0)
    threads = static_cast<std::uint32_t>(std::min<std::uint64_t>({usable_cpus(), most_threads, affordable}));
  if (threads <= affordable) return {};
  return fail(ErrorCode::invalid_request,
              "--threads {} needs a --max-memory of {}MiB; raise that, or use {} threads", threads,
              threads * least_memory_per_thread / limits::mib, affordable);
}

// `flags`, and then those of every server. `complete` checks the options, and fills in what follows from
// them.
template <class Options, class Complete>
CommandSpec server_command(const std::shared_ptr<Options>& options, const char* name, const char* help,
                           ServerRole role, std::vector<Flag> flags, Complete complete) {
  flags.push_back(option("io-uring", "MODE",
                         "auto batches system calls if the kernel allows it; off never does",
                         into(options->try_io_uring, parse_auto_or_off), "auto"));
  flags.push_back(option("log-level", "LEVEL", "debug, info, warn, error or off",
                         into(options->log_level, parse_log_level), "info"));
  flags.push_back(option("log-format", "FORMAT", "text or json; the log goes to stderr",
                         into(options->log_format, parse_log_format), "text"));
  std::ranges::move(security_flags(options->security, role), std::back_inserter(flags));
  const auto finish = [options, complete] {
    return complete(*options).and_then([&] { return secure(*options); }).map([&] {
      return Invocation{*options};
    });
  };
  return {.name = name, .help = help, .flags = std::move(flags), .finish = finish};
}

CommandSpec serve_command() {
  const auto options = std::make_shared<ServeOptions>();
  return server_command(
      options, "serve", "Run everything in one process, with no etcd", ServerRole::serve,
      {http_listen_flag(options->listen), resp_listen_flag(options->resp_listen),
       option("data", "DIR", "Where filters are stored", into_folder(options->data), "./bloomery-data"),
       max_memory_flag(options->max_memory_bytes), split_at_flag(options->split_bytes),
       scrub_every_flag(options->scrub_period), request_timeout_flag(options->request_timeout),
       threads_within_memory_flag(options->threads)},
      [](ServeOptions& serve) { return fit_threads(serve.max_memory_bytes, serve.threads); });
}

Result<void> complete_node(NodeOptions& node) {
  if (Result<void> fits = fit_threads(node.max_memory_bytes, node.threads); !fits) return fits;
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
  return {};
}

CommandSpec node_command() {
  const auto options = std::make_shared<NodeOptions>();
  return server_command(
      options, "node", "Run a storage node of a cluster", ServerRole::node,
      {etcd_flag(options->etcd),
       required("listen", "HOST:PORT", "Where routers and other nodes connect",
                into(options->listen, parse_address)),
       required("data", "DIR", "Where its shards are stored", into_folder(options->data)),
       option("advertise", "HOST:PORT",
              "What others dial; by default --listen, with the host name for 0.0.0.0",
              into(options->advertise, parse_address)),
       option("name", "NAME", "Its name in the cluster; by default the advertised address",
              into(options->name, parse_label)),
       option("zone", "NAME", "Replicas go to distinct zones where they can",
              into(options->zone, parse_label)),
       option("replicas", "N", "Copies of each shard, fixed by the first node; 3 if it names none",
              into(options->replicas, count_up_to(limits::replicas))),
       option("shards", "N", "Shards in the cluster, fixed by the first node; 64 if it names none",
              into(options->shards, count_up_to(limits::shards))),
       option("http-listen", "HOST:PORT", "Where to serve /healthz, /readyz and /metrics",
              into(options->http_listen, parse_address)),
       cluster_flag(options->cluster),
       toggle("join", "Let a new node into the running cluster of the default name", options->join),
       toggle("replace", "Let a new data directory take the place of the member of this --name",
              options->replace),
       replace_after_flag(options->replace_after), max_memory_flag(options->max_memory_bytes),
       split_at_flag(options->split_bytes), scrub_every_flag(options->scrub_period),
       threads_within_memory_flag(options->threads)},
      complete_node);
}

CommandSpec router_command() {
  const auto options = std::make_shared<RouterOptions>();
  return server_command(
      options, "router", "Run a stateless front of a cluster", ServerRole::router,
      {etcd_flag(options->etcd), http_listen_flag(options->listen), resp_listen_flag(options->resp_listen),
       cluster_flag(options->cluster), request_timeout_flag(options->request_timeout),
       option("verify-every", "TIME", "How often to compare the replicas of every shard; or never",
              into(options->verify_period, parse_period), "24h"),
       threads_flag(options->threads)},
      [](const RouterOptions& /*complete*/) { return Result<void>{}; });
}

CommandSpec repair_command() {
  const auto options = std::make_shared<RepairOptions>();
  return {
      .name = "repair",
      .help = "List what a stopped serve has lost to damage, and save the rest",
      .flags = {option("data", "DIR", "Its data directory", into_folder(options->data), "./bloomery-data"),
                toggle("accept-loss", "Give up the damaged parts; without this, nothing is changed",
                       options->accept_loss)},
      .finish = [options]() -> Result<Invocation> { return *options; }};
}

}  // namespace

std::vector<CommandSpec> server_commands() {
  return {serve_command(), node_command(), router_command(), repair_command()};
}

}  // namespace bloomery
