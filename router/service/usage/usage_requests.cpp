#include "router/service/usage/usage_requests.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "common/cluster/upgrade.hpp"

namespace bloomery {
namespace {

// A loop, or the thread that reads cold filters, is busy with one walk for this many filters at a time.
constexpr std::uint32_t filters_per_step = 128;
constexpr std::uint32_t shards_walked_at_once = 4;
constexpr std::size_t most_walks = 16;

double figure_of(const Description& filter, FilterOrder order) {
  switch (order) {
    case FilterOrder::bytes:
      return static_cast<double>(filter.bytes);
    case FilterOrder::count:
      return static_cast<double>(filter.count);
    case FilterOrder::fill:
      return filter.fill();
    case FilterOrder::checks:
      return static_cast<double>(filter.checked.checks);
    case FilterOrder::idle:
      break;
  }
  return -static_cast<double>(filter.idle_since().time_since_epoch().count());
}

void keep_top(std::vector<Description>& filters, FilterOrder order, std::size_t limit) {
  std::ranges::sort(filters, [order](const Description& one, const Description& other) {
    const double its = figure_of(one, order);
    const double others = figure_of(other, order);
    return its != others ? its > others : one.descriptor.name < other.descriptor.name;
  });
  if (filters.size() > limit) filters.resize(limit);
}

// The filters of one describe_all().
struct Describing {
  std::vector<Description> filters;
  std::set<std::size_t> moved;  // they have split, been replaced or gone since they were listed
  std::set<std::size_t> gone;
  std::size_t awaited = 1;
  std::optional<Error> error;
  Done<std::vector<Description>> done;

  void finish() {
    if (error) return done(fail(*error));
    for (auto place = gone.rbegin(); place != gone.rend(); ++place)
      filters.erase(filters.begin() + static_cast<std::ptrdiff_t>(*place));
    done(std::move(filters));
  }
};

void describe_moved(const std::shared_ptr<Describing>& all, CatalogRequests& catalog,
                    const RequestContext& context) {
  if (all->error || all->moved.empty()) return all->finish();
  all->awaited = all->moved.size();
  for (const std::size_t place : all->moved) {
    const std::string name = all->filters[place].descriptor.name;
    catalog.describe(name, context, [all, place](Result<Description> now) {
      if (now) {
        all->filters[place] = *std::move(now);
      } else if (now.error().code == ErrorCode::filter_not_found) {
        all->gone.insert(place);
      } else {
        all->error = now.error();
      }
      if (--all->awaited == 0) all->finish();
    });
  }
}

}  // namespace

void Usage::include(const Description& filter) {
  filters += 1;
  count += filter.count;
  bytes += filter.bytes;
  disk_bytes += filter.disk_bytes;
  checked += filter.checked;
}

class UsageRequests::Walk : public std::enable_shared_from_this<Walk> {
 public:
  Walk(UsageRequests& owner, const std::string& prefix, Access access, Visit visit, Done<void> done)
      : owner_(owner),
        prefixes_(access.within(prefix)),
        access_(std::move(access)),
        visit_(std::move(visit)),
        done_(std::move(done)) {}

  void start() {
    ++owner_.walks_;
    for (std::uint32_t lane = 0; lane < shards_walked_at_once; ++lane) take_next_part();
  }

 private:
  void take_next_part() {
    // Hidden names come before all others.
    if (next_part_ < owner_.shards_.view().shards * prefixes_.size())
      return list(next_part_++, std::string{static_cast<char>(hidden_name_start + 1)});
    if (--lanes_ == 0) end({});
  }

  void list(std::size_t part, std::string after) {
    if (!done_) return;
    owner_.shards_.to_shard(
        static_cast<ShardId>(part / prefixes_.size()),
        request::List{prefixes_[part % prefixes_.size()], std::move(after), filters_per_step},
        owner_.shards_.context(access_), [self = shared_from_this(), part](Result<response::Filters> page) {
          page ? self->describe(part, std::move(page->descriptors)) : self->end(fail(page.error()));
        });
  }

  void describe(std::size_t part, std::vector<Descriptor> page) {
    const std::string last = page.size() == filters_per_step ? page.back().name : "";
    owner_.describe_all(std::move(page), false, access_,
                        [self = shared_from_this(), part, last](Result<std::vector<Description>> filters) {
                          if (!filters) return self->end(fail(filters.error()));
                          if (!self->done_) return;
                          for (Description& filter : *filters) self->visit_(std::move(filter));
                          last.empty() ? self->take_next_part() : self->list(part, last);
                        });
  }

  void end(const Result<void>& outcome) {
    if (!done_) return;
    --owner_.walks_;
    std::exchange(done_, {})(outcome);
  }

  UsageRequests& owner_;
  std::vector<std::string> prefixes_;
  Access access_;
  Visit visit_;
  Done<void> done_;            // empty once it was called
  std::size_t next_part_ = 0;  // a part is one prefix in one shard
  std::uint32_t lanes_ = shards_walked_at_once;
};

void UsageRequests::walk(const std::string& prefix, const RequestContext& context, const Visit& visit,
                         const Done<void>& done) {
  shards_.when_founded(context, done, [=, this] {
    if (shards_.view().version == oldest_version) return done(fail(needs_upgrade(shards_.view())));
    if (walks_ >= most_walks)
      return done(
          fail(ErrorCode::overloaded, "too many totals and sorted lists are under way; try again soon"));
    std::make_shared<Walk>(*this, prefix, context.access, visit, done)->start();
  });
}

void UsageRequests::total(const std::string& prefix, const RequestContext& context, const Done<Usage>& done) {
  const auto usage = std::make_shared<Usage>();
  walk(
      prefix, context, [usage](const Description& filter) { usage->include(filter); },
      [usage, done](const Result<void>& walked) { done(walked.map([&usage] { return *usage; })); });
}

void UsageRequests::rank(const std::string& prefix, FilterOrder order, std::size_t limit,
                         const RequestContext& context, const Done<Ranking>& done) {
  const auto ranking = std::make_shared<Ranking>();
  const auto visit = [=, least = std::optional<double>{}](Description&& filter) mutable {
    ranking->all.include(filter);
    if (least && figure_of(filter, order) < *least) return;
    ranking->top.push_back(std::move(filter));
    if (ranking->top.size() < 2 * limit) return;
    keep_top(ranking->top, order, limit);
    least = figure_of(ranking->top.back(), order);
  };
  const auto on_described = [=](Result<std::vector<Description>> top) {
    if (!top) return done(fail(top.error()));
    keep_top(*top, order, limit);
    done(Ranking{*std::move(top), ranking->all});
  };
  walk(prefix, context, visit, [=, this](const Result<void>& walked) {
    if (!walked) return done(fail(walked.error()));
    keep_top(ranking->top, order, limit);
    std::vector<Descriptor> best;
    for (Description& filter : ranking->top) best.push_back(std::move(filter.descriptor));
    describe_all(std::move(best), true, context.access, on_described);
  });
}

void UsageRequests::describe_all(std::vector<Descriptor> filters, bool with_rates, const Access& access,
                                 Done<std::vector<Description>> done) {
  struct ShardPart {
    request::MeasureMany request;
    std::vector<std::pair<std::size_t, bool>> asked;  // each filter's place, and whether only for its checks
  };
  const auto all = std::make_shared<Describing>(Describing{.done = std::move(done)});
  all->filters.reserve(filters.size());
  std::map<ShardId, ShardPart> parts;
  for (Descriptor& filter : filters) {
    const PartitionMap map{filter, shards_.view().shards};
    for (const ShardId shard : shards_with_totals(map)) {
      ShardPart& part = parts[shard];
      request::Measure& measure = part.request.filters.emplace_back(measure_of_totals(filter, map, shard));
      measure.skips_rate = !with_rates;
      part.asked.emplace_back(all->filters.size(), measure.only_checks);
    }
    all->filters.push_back(Description::unmeasured(std::move(filter)));
  }

  const auto on_part_ended = [this, all, access] {
    if (--all->awaited == 0) describe_moved(all, catalog_, shards_.context(access));
  };
  all->awaited += parts.size();
  for (auto& [shard, part] : parts) {
    auto on_reply = [all, on_part_ended,
                     asked = std::move(part.asked)](Result<response::Measurements> reply) {
      if (reply && reply->each.size() != asked.size())
        reply = fail(ErrorCode::unavailable, "a shard measured {} of {} filters", reply->each.size(),
                     asked.size());
      if (!reply) all->error = reply.error();
      for (std::size_t at = 0; reply && at < asked.size(); ++at) {
        const auto [place, only_checks] = asked[at];
        if (reply->each[at].partitions == 0 && !only_checks) all->moved.insert(place);
        all->filters[place].include(reply->each[at]);
      }
      on_part_ended();
    };
    shards_.to_shard(shard, std::move(part.request), shards_.context(access), std::move(on_reply));
  }
  on_part_ended();
}

}  // namespace bloomery
