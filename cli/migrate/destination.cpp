#include "cli/migrate/destination.hpp"

#include <atomic>
#include <future>

#include "cli/client/filter_pages.hpp"
#include "cli/client/progress.hpp"
#include "cli/client/transfer.hpp"
#include "cli/migrate/comparison.hpp"
#include "cli/migrate/dump_export.hpp"
#include "common/base/random.hpp"
#include "common/filter/core/sizing.hpp"
#include "router/http/json/timestamps.hpp"

namespace bloomery::migrate {
namespace {

// A router's thread runs 16 exports at once.
constexpr std::size_t router_connections = 12;

// So many filters of a bulk export cost about as much as a request for one.
constexpr std::ptrdiff_t exported_for_one_request = 8;

// After which a temporary filter goes by itself, if this process is killed.
constexpr auto temporary_life = std::chrono::duration_cast<std::chrono::seconds>(merge_timeout);

// An expiry is set this much later than the source's, so that the next run finds it late enough.
constexpr std::chrono::seconds expiry_margin = 2s;

// RedisBloom rounds the number of hashes up, so any full layer is a little over its rate.
bool is_over(double estimated, double stated) { return estimated > 1.1 * stated; }

bool is_over_its_rate(const Json& description) {
  return is_over(description.at("estimated_error_rate"), description.at("error_rate"));
}

bool is_over_its_rate(const filter::DumpHeader& header) {
  double all_right = 1;
  for (const filter::LayerState& layer : header.layers)
    all_right *= 1 - filter::estimated_error_rate(layer.geometry, layer.count);
  return is_over(1 - all_right, header.filter.goal.error_rate);
}

Fate fate_of_copy(const Dump& dump) {
  return {Fate::Kind::copied, dump.grew(), is_over_its_rate(dump.header())};
}

// In whole characters.
std::string common_prefix(const std::string& one, const std::string& other) {
  auto end = std::ranges::mismatch(one, other).in1;
  while (end != one.end() && end != one.begin() && (*end & 0xc0) == 0x80) --end;
  return {one.begin(), end};
}

Upload upload_of(Dump& dump, std::string name, manifest::Times times) {
  Upload upload{.name = std::move(name), .times = std::move(times), .contents = export_file_of(dump)};
  upload.bytes = upload.contents.size();
  return upload;
}

Result<Json> ask_json(RouterClient& client, const RouterRequest& request,
                      Duration timeout = RouterClient::silence_timeout) {
  return client.ask(request, {}, timeout).map([](const std::string& body) { return Json::parse(body); });
}

Result<bool> has_keys_of(RouterClient& client, Dump& dump, const std::string& id) {
  Comparison comparison{dump};
  std::optional<Progress> progress;
  if (!dump.is_whole())
    progress.emplace(fmt::format("comparing {}", quote(dump.name())), dump.header().bytes());
  const auto take = [&](std::string_view bytes) -> Result<void> {
    if (!progress) return comparison.take(bytes);
    progress->advance(bytes.size());
    if (comparison.is_lacking()) return fail(ErrorCode::incompatible, "the rest is not needed");
    return comparison.take(bytes);
  };
  const auto sent = client.ask({"GET", filter_path(dump.name()) + "/export", {}, {only_filter(id)}}, take);
  if (comparison.is_lacking()) return false;
  return sent.and_then([&](const std::string&) { return comparison.finish(); });
}

}  // namespace

Destination::Destination(const MigrateCommand& command)
    : command_(command),
      client_(clients_.emplace_back(command)),
      uploader_(client_, transfer_),
      temporary_prefix_(fmt::format("bloomery-migrate:{:016x}:", random_id())) {
  while (clients_.size() < router_connections) clients_.emplace_back(command);
}

Result<void> Destination::open() {
  // An import takes an expiry as a time of day, and this machine's clock may be behind.
  our_time_ = boot_clock().now();
  const std::string settings =
      json_line({{"layout", "redisbloom"}, {"capacity", 100}, {"ttl_seconds", temporary_life.count()}});
  const Result<Json> probe = ask_json(client_, {"PUT", filter_path(temporary_name()), settings});
  if (!probe) {
    if (probe.error().code == ErrorCode::unavailable || probe.error().code == ErrorCode::unauthorized)
      return fail(probe.error());
    return fail(ErrorCode::incompatible, "Bloomery cannot make a filter of the layout redisbloom: {}",
                probe.error().message);
  }
  drop_temporaries();
  const std::optional<UnixTime> created_at = api::parse_timestamp(probe->at("created_at"));
  if (!created_at) return fail(no_router(command_));
  its_time_ = *created_at;
  return {};
}

std::vector<Result<Fate>> Destination::take_together(std::span<Dump> dumps) {
  std::vector<Result<Fate>> fates(dumps.size());
  std::vector<Job> jobs;
  for (std::size_t at = 0; at < dumps.size(); ++at) jobs.push_back({&dumps[at], &fates[at]});
  // Most names are in use if there is --merge, and else most are free.
  if (command_.merge) settle_unchanged(jobs);
  copy_new(jobs);
  if (!command_.merge) settle_unchanged(jobs);
  in_parallel(jobs.size(), [&](RouterClient& client, std::size_t at) {
    const Result<Existing> existing = examine(client, *jobs[at].dump);
    *jobs[at].fate = existing.map([](const Existing& one) { return one.fate; });
    jobs[at].settled = !existing || existing->has_keys || !command_.merge;
    if (existing) jobs[at].id = existing->id;
  });
  std::erase_if(jobs, std::mem_fn(&Job::settled));
  merge_together(jobs);
  return fates;
}

void Destination::settle_unchanged(std::vector<Job>& jobs) {
  const auto name_of = [](const Job& job) -> const std::string& { return job.dump->name(); };
  std::ranges::sort(jobs, {}, name_of);
  std::ptrdiff_t found = 0;
  const auto compare = [&](const manifest::Item& item, std::string_view file) -> Result<void> {
    const auto job = std::ranges::lower_bound(jobs, item.name, {}, name_of);
    if (job == jobs.end() || name_of(*job) != item.name) return {};
    ++found;
    Comparison comparison{*job->dump};
    job->settled = !expires_sooner(item.times.expires_at, *job->dump) && comparison.take(file) &&
                   comparison.finish().value_or(false);
    *job->fate = Fate{.kind = Fate::Kind::unchanged, .over_rate = is_over_its_rate(comparison.exported())};
    return {};
  };
  // A page begins after a name, so the first is left for a request of its own.
  for (auto first = jobs.begin(); jobs.end() - first > exported_for_one_request;) {
    const std::ptrdiff_t limit = std::min<std::ptrdiff_t>(jobs.end() - first - 1, limits::page_filters);
    const PageQuery query{common_prefix(name_of(*first), name_of(jobs.back())), name_of(*first),
                          static_cast<std::size_t>(limit)};
    found = 0;
    const Result<ListedPage> page = export_page(client_, query, compare);
    if (!page || !page->next || found * exported_for_one_request < limit) break;
    first = std::ranges::upper_bound(jobs, *page->next, {}, name_of) - 1;
  }
  std::erase_if(jobs, std::mem_fn(&Job::settled));
}

void Destination::copy_new(std::vector<Job>& jobs) {
  std::vector<Upload> uploads;
  for (const Job& job : jobs) {
    const std::optional<Instant> at = job.dump->expires_at();
    uploads.push_back(
        upload_of(*job.dump, job.dump->name(),
                  {.expires_at = at ? api::timestamp_text(by_its_clock(*at) + expiry_margin) : ""}));
  }
  const std::vector<Result<Json>> made = uploader_.send(uploads);
  for (std::size_t at = 0; at < jobs.size(); ++at) {
    *jobs[at].fate = made[at].map([&](const Json&) { return fate_of_copy(*jobs[at].dump); });
    jobs[at].settled = !failed_with(made[at], ErrorCode::filter_exists);
  }
  std::erase_if(jobs, std::mem_fn(&Job::settled));
}

void Destination::merge_together(const std::vector<Job>& jobs) {
  if (jobs.empty()) return;
  std::vector<Upload> copies;
  copies.reserve(jobs.size());
  for (const Job& job : jobs)
    copies.push_back(upload_of(*job.dump, temporary_name(), {.idle_seconds = temporary_life.count()}));
  const std::vector<Result<Json>> made = uploader_.send(copies);
  in_parallel(jobs.size(), [&](RouterClient& client, std::size_t at) {
    *jobs[at].fate = made[at].and_then(
        [&](const Json&) { return merge(client, *jobs[at].dump, jobs[at].id, copies[at].name); });
  });
  drop_temporaries();
}

Result<Fate> Destination::take_streamed(Dump& dump) {
  Result<Existing> existing = examine(client_, dump);
  if (failed_with(existing, ErrorCode::not_found)) {
    const Result<Json> made = upload(dump.name(), dump, {});
    if (made) {
      const Result<void> timed =
          dump.expires_at() ? set_expiry(client_, dump, made->at("id")) : Result<void>{};
      if (timed) return fate_of_copy(dump);
      return fail(timed.error().code, "it is copied, but will not expire: {}", timed.error().message);
    }
    if (made.error().code != ErrorCode::filter_exists) return fail(made.error());
    existing = examine(client_, dump);
  }
  if (!existing) return fail(existing.error());
  if (existing->has_keys) {
    return dump.refresh().map(
        [&] { return Fate{existing->fate.kind, dump.grew(), existing->fate.over_rate}; });
  }
  if (!command_.merge) return existing->fate;
  const std::string copy = temporary_name();
  Result<Fate> fate = upload(copy, dump, temporary_life).and_then([&](const Json&) {
    return merge(client_, dump, existing->id, copy);
  });
  drop_temporaries();
  return fate;
}

Result<void> Destination::check_router() {
  return client_.ask({"GET", "/healthz"}).map([](const std::string&) {});
}

Result<Destination::Existing> Destination::examine(RouterClient& client, Dump& dump) const {
  const Result<Json> filter = ask_json(client, {"GET", filter_path(dump.name())});
  if (failed_with(filter, ErrorCode::filter_not_found))
    return fail(ErrorCode::not_found, "Bloomery's filter of this name was dropped meanwhile; run this again");
  if (!filter) return fail(filter.error());
  if (const std::string layout = filter->at("layout"); layout != "redisbloom") {
    return fail(ErrorCode::incompatible,
                "Bloomery has a filter of this name with the layout {}, which cannot take the source's keys",
                quote(layout));
  }
  const std::string id = filter->at("id");
  const Json& expiry = filter->at("expires_at");
  const bool too_soon = !expiry.is_null() && expires_sooner(expiry, dump);
  if (too_soon && command_.merge) {
    if (const Result<void> later = set_expiry(client, dump, id); !later) return fail(later.error());
  }
  const Result<bool> has_keys = has_keys_of(client, dump, id);
  if (!has_keys) return fail(has_keys.error());
  const Fate::Kind if_changed = command_.merge ? Fate::Kind::merged : Fate::Kind::behind;
  return Existing{id,
                  *has_keys,
                  {.kind = *has_keys && !too_soon ? Fate::Kind::unchanged : if_changed,
                   .over_rate = is_over_its_rate(*filter)}};
}

Result<Fate> Destination::merge(RouterClient& client, const Dump& dump, const std::string& id,
                                const std::string& from) {
  const std::string body = json_line({{"from", from}, {"add_layers", true}});
  return ask_json(client, {"POST", filter_path(dump.name()) + "/merge", body, {only_filter(id)}},
                  merge_timeout)
      .map([&](const Json& filter) {
        return Fate{Fate::Kind::merged, dump.grew(), is_over_its_rate(filter)};
      });
}

Result<Json> Destination::upload(const std::string& name, Dump& dump, std::chrono::seconds idle) {
  Progress progress{fmt::format("copying {}", quote(dump.name())), dump.header().bytes()};
  DumpExport file{dump};
  TransferCommand transfer;
  transfer.idle_seconds = static_cast<std::uint64_t>(idle.count());
  return upload_filter(client_, transfer, name, [&] {
    progress.advance_to(file.bytes_read());
    return file.next();
  });
}

Result<void> Destination::set_expiry(RouterClient& client, const Dump& dump, const std::string& id) {
  const std::optional<Instant> at = dump.expires_at();
  std::string body;
  if (at) {
    const auto left = std::chrono::ceil<std::chrono::seconds>(std::max(*at - boot_clock().now(), Duration{}));
    body = json_line({{"ttl_seconds", (left + expiry_margin).count()}});
  }
  return client.ask({at ? "PUT" : "DELETE", filter_path(dump.name()) + "/expiry", body, {only_filter(id)}})
      .map([](const std::string&) {});
}

void Destination::in_parallel(std::size_t count,
                              const std::function<void(RouterClient&, std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> threads;
  for (std::size_t thread = 0; thread < std::min(count, clients_.size()); ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      for (std::size_t turn = next++; turn < count; turn = next++) work(clients_[thread], turn);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

bool Destination::expires_sooner(const std::string& expires_at, const Dump& dump) const {
  const std::optional<Instant> wanted = dump.expires_at();
  return !expires_at.empty() && (!wanted || api::parse_timestamp(expires_at) < by_its_clock(*wanted));
}

UnixTime Destination::by_its_clock(Instant time) const {
  return its_time_ + std::chrono::ceil<UnixTime::duration>(time - our_time_);
}

std::string Destination::temporary_name() { return temporary_prefix_ + std::to_string(temporaries_++); }

// If it fails, they go with the next ones or by themselves.
void Destination::drop_temporaries() {
  static_cast<void>(client_.ask({"DELETE", "/v1/filters?prefix=" + path_segment(temporary_prefix_)}));
}

}  // namespace bloomery::migrate
