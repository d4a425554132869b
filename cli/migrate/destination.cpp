#include "cli/migrate/destination.hpp"

#include <atomic>
#include <future>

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

// After which a temporary filter goes by itself, if this process is killed.
constexpr auto temporary_life = std::chrono::duration_cast<std::chrono::seconds>(merge_timeout);

// An expiry is set this much later than the source's, so that the next run finds it late enough.
constexpr std::chrono::seconds expiry_margin = 2s;

// RedisBloom rounds the number of hashes up, so any full layer is a little over its rate.
bool is_over(double estimated, double stated) { return estimated > 1.1 * stated; }

bool is_over_its_rate(const Json& description) {
  return is_over(description.at("estimated_error_rate"), description.at("error_rate"));
}

Fate fate_of_copy(const Dump& dump) {
  double all_right = 1;
  for (const filter::LayerState& layer : dump.header().layers)
    all_right *= 1 - filter::estimated_error_rate(layer.geometry, layer.count);
  return {Fate::Kind::copied, dump.grew(), is_over(1 - all_right, dump.header().filter.goal.error_rate)};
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
  std::vector<Upload> uploads;
  for (Dump& dump : dumps) {
    Upload& upload = uploads.emplace_back(Upload{.name = dump.name(), .contents = export_file_of(dump)});
    upload.bytes = upload.contents.size();
    if (const std::optional<Instant> at = dump.expires_at())
      upload.times.expires_at = api::timestamp_text(by_its_clock(*at) + expiry_margin);
  }
  std::vector<Result<Fate>> fates;
  std::vector<std::size_t> in_use;
  for (const Result<Json>& made : uploader_.send(uploads)) {
    const std::size_t at = fates.size();
    if (failed_with(made, ErrorCode::filter_exists)) in_use.push_back(at);
    fates.push_back(made.map([&](const Json&) { return fate_of_copy(dumps[at]); }));
  }

  std::vector<Result<Existing>> existing(dumps.size());
  in_parallel(in_use.size(), [&](RouterClient& client, std::size_t turn) {
    existing[in_use[turn]] = examine(client, dumps[in_use[turn]]);
  });
  std::vector<std::size_t> lacking;
  std::vector<Upload> copies;
  for (const std::size_t at : in_use) {
    fates[at] = existing[at].map([](const Existing& one) { return one.fate; });
    if (!existing[at] || existing[at]->has_keys || !command_.merge) continue;
    lacking.push_back(at);
    Upload& copy = copies.emplace_back(std::move(uploads[at]));
    copy.name = temporary_name();
    copy.times = {.idle_seconds = temporary_life.count()};
  }

  const std::vector<Result<Json>> copied = uploader_.send(copies);
  in_parallel(lacking.size(), [&](RouterClient& client, std::size_t turn) {
    const std::size_t at = lacking[turn];
    fates[at] = copied[turn].and_then(
        [&](const Json&) { return merge(client, dumps[at], *existing[at], copies[turn].name); });
  });
  if (!copies.empty()) drop_temporaries();
  return fates;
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
    return merge(client_, dump, *existing, copy);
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
  const std::optional<Instant> wanted = dump.expires_at();
  const bool expires_sooner =
      !expiry.is_null() && (!wanted || api::parse_timestamp(expiry) < by_its_clock(*wanted));
  if (expires_sooner && command_.merge) {
    if (const Result<void> later = set_expiry(client, dump, id); !later) return fail(later.error());
  }
  const Result<bool> has_keys = has_keys_of(client, dump, id);
  if (!has_keys) return fail(has_keys.error());
  const Fate::Kind if_changed = command_.merge ? Fate::Kind::merged : Fate::Kind::behind;
  return Existing{id,
                  *has_keys,
                  {.kind = *has_keys && !expires_sooner ? Fate::Kind::unchanged : if_changed,
                   .over_rate = is_over_its_rate(*filter)}};
}

Result<Fate> Destination::merge(RouterClient& client, const Dump& dump, const Existing& into,
                                const std::string& from) {
  const std::string body = json_line({{"from", from}, {"add_layers", true}});
  return ask_json(client, {"POST", filter_path(dump.name()) + "/merge", body, {only_filter(into.id)}},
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

UnixTime Destination::by_its_clock(Instant time) const {
  return its_time_ + std::chrono::ceil<UnixTime::duration>(time - our_time_);
}

std::string Destination::temporary_name() { return temporary_prefix_ + std::to_string(temporaries_++); }

// If it fails, they go with the next ones or by themselves.
void Destination::drop_temporaries() {
  static_cast<void>(client_.ask({"DELETE", "/v1/filters?prefix=" + path_segment(temporary_prefix_)}));
}

}  // namespace bloomery::migrate
