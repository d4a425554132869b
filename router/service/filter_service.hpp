#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/cluster/cluster_view.hpp"
#include "common/filter/core/answer.hpp"
#include "common/filter/core/export_file.hpp"
#include "common/protocol/descriptor.hpp"
#include "router/service/precondition.hpp"

namespace bloomery {

class ClusterRequests;

// What a user asked for, already within common/base/limits.hpp.
struct Settings {
  filter::Goal goal{.capacity = 100'000, .error_rate = 0.01};
  std::optional<std::uint64_t> seed;
  std::optional<std::chrono::seconds> ttl;
  std::optional<std::string> like;  // a filter whose settings and seed take the place of all these but `ttl`
};

struct Description {
  Descriptor descriptor;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  double estimated_error_rate = 0;
  std::uint32_t layers = 1;    // of the partition that has most
  std::uint64_t capacity = 0;  // with that of the layers that growth has added

  // Rises with every change to its keys. Empty while the cluster's version is 1.
  std::optional<std::uint64_t> revision;
};

struct Creation {
  Description description;
  bool created = false;  // false: it existed with these settings
};

struct FilterPage {
  std::vector<Descriptor> filters;
  bool more = false;
};

struct NamePage {
  std::vector<std::string> names;
  std::uint64_t next = 0;
};

// Or removals. With an error, `answers` is either empty (nothing was tried) or has `unsettled` for some keys.
struct Additions {
  std::vector<filter::Answer> answers;
  std::optional<Error> error;
};

// Names a write that the client may send again. Without one, each call is a write of its own.
using IdempotencyId = std::optional<RequestId>;

// `parts` are the client's key, the operation, the name and the body.
[[nodiscard]] RequestId idempotency_id(std::span<const std::string_view> parts);

// The size of the filter that `settings` would make, or why there can be none.
[[nodiscard]] Result<filter::Plan> plan_filter(const Settings& settings);

// A filter on its way into an export file. It holds every key that was acknowledged before it began.
class Export {
 public:
  virtual ~Export() = default;

  [[nodiscard]] virtual const Descriptor& descriptor() const = 0;
  [[nodiscard]] virtual const filter::ExportHeader& header() const = 0;

  // Two exports of a filter have the same one only if nothing changed between their beginnings.
  [[nodiscard]] virtual std::uint64_t revision() const = 0;

  // The file's next bytes, or none after its last. One call at a time, and none after an error.
  virtual void read(Done<std::string> done) = 0;
};

struct ImportOptions {
  filter::FileFormat format = filter::FileFormat::bloomery;
  bool overwrite = false;  // replace a filter that has the name
  bool age = true;         // count the time since the export against a rolling filter's window
};

// An export file on its way into a filter, which appears only when finish() succeeds. One call at a time, and
// none after an error. An error, or letting go of it unfinished, undoes all that it did.
class Import {
 public:
  virtual ~Import() = default;

  // `bytes` must stay valid until the callback.
  virtual void write(std::string_view bytes, Done<void> done) = 0;
  virtual void finish(Done<Description> done) = 0;

  // How much of a rolling filter's time it has let pass.
  [[nodiscard]] virtual std::chrono::milliseconds aged() const = 0;
};

// What every front offers. There is one for each event loop; call it and be called back on that loop.
// Keys must stay valid until the callback. What needs a filter gives filter_not_found if there is none,
// whatever the precondition.
class FilterService {
 public:
  using Keys = std::span<const std::string_view>;

  virtual ~FilterService() = default;

  virtual void create(const FilterTarget& target, const Settings& settings, IdempotencyId id,
                      Done<Creation> done) = 0;
  virtual void describe(const FilterTarget& target, Done<Description> done) = 0;
  virtual void list(const std::string& prefix, const std::string& after, std::uint32_t limit,
                    Done<FilterPage> done) = 0;

  // One call to the home shard, and never from a cache.
  virtual void find(const std::string& name, Done<Descriptor> done) = 0;

  // Of the filters that list() would show.
  virtual void count(Done<std::uint64_t> done) = 0;

  // About `limit` names, which is at least 1. The cursor 0 begins and ends; any router takes any cursor, and
  // all are below 2^53. A filter that exists throughout is given once.
  virtual void scan(std::uint64_t cursor, std::uint32_t limit, Done<NamePage> done) = 0;

  // False if a condition of `change` does not hold; with a precondition, that is precondition_failed too. A
  // time that has passed drops the filter before the reply.
  virtual void set_expiry(const FilterTarget& target, const ExpiryChange& change, IdempotencyId id,
                          Done<bool> done) = 0;

  virtual void drop(const FilterTarget& target, IdempotencyId id, Done<void> done) = 0;

  // The filter `from` takes the name, in use or not, and loses its own. Readers get the old filter or the
  // new.
  virtual void replace(const FilterTarget& target, const FilterTarget& from, IdempotencyId id,
                       Done<Description> done) = 0;

  // Like replace(), but filter_exists if the name is in use.
  virtual void rename(const FilterTarget& target, const FilterTarget& from, IdempotencyId id,
                      Done<Description> done) = 0;

  // Adds every key that `from` had acknowledged before this call. After an error it may hold some.
  virtual void merge(const FilterTarget& target, const FilterTarget& from, IdempotencyId id,
                     Done<Description> done) = 0;

  virtual void begin_export(const FilterTarget& target, filter::FileFormat format,
                            Done<std::shared_ptr<Export>> done) = 0;

  [[nodiscard]] virtual std::shared_ptr<Import> begin_import(const FilterTarget& target,
                                                             const ImportOptions& options) = 0;

  virtual void add(const FilterTarget& target, Keys keys, IdempotencyId id,
                   std::function<void(Additions)> done) = 0;
  virtual void remove(const FilterTarget& target, Keys keys, IdempotencyId id,
                      std::function<void(Additions)> done) = 0;  // only from a counting filter
  virtual void check(const FilterTarget& target, Keys keys, Done<std::vector<filter::Answer>> done) = 0;

  // Never null.
  [[nodiscard]] virtual SharedView view() const = 0;

  // From when it has reached every shard, or has tried for long enough, until it starts to shut down.
  [[nodiscard]] virtual bool ready() const = 0;

  // For an operator. Null if no cluster stands behind this service.
  [[nodiscard]] virtual ClusterRequests* cluster() { return nullptr; }
};

}  // namespace bloomery
