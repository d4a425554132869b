// RedisBloom's cuckoo commands, on counting filters. Those have no buckets, and move no keys.

#include <algorithm>
#include <array>
#include <bit>

#include "common/base/limits.hpp"
#include "router/resp/filter_calls.hpp"
#include "router/resp/handlers.hpp"

namespace bloomery::resp {
namespace {

// RedisBloom's options, with its defaults.
struct CuckooOptions {
  std::int64_t capacity = 1024;
  std::int64_t max_iterations = 20;
  std::int64_t bucket_size = 2;
  std::int64_t expansion = 1;

  [[nodiscard]] bool capacity_fits() const {
    return capacity >= 2 * bucket_size && capacity <= std::int64_t{limits::capacity};
  }

  [[nodiscard]] Settings settings() const {
    Settings wanted{.yields_to_template = true};
    wanted.goal.kind_id = filter::find_kind(filter::Type::counting, filter::Layout::hashes)->id();
    wanted.goal.capacity = static_cast<std::uint64_t>(capacity);
    wanted.goal.grow = expansion > 0;
    if (wanted.goal.grow) wanted.goal.expansion = std::bit_ceil(static_cast<std::uint32_t>(expansion));
    return wanted;
  }
};

struct ReserveOption {
  std::string_view word;
  std::string_view label;
  std::int64_t least;
  std::int64_t most;
  std::int64_t CuckooOptions::* value;
};

// In the order in which RedisBloom checks them.
constexpr std::array reserve_options{
    ReserveOption{"maxiterations", "MAXITERATIONS", 1, 65535, &CuckooOptions::max_iterations},
    ReserveOption{"bucketsize", "BUCKETSIZE", 1, 255, &CuckooOptions::bucket_size},
    ReserveOption{"expansion", "EXPANSION", 0, limits::expansion, &CuckooOptions::expansion}};

// The first of `pairs` that gives the option counts.
Parsed<void> read_reserve_option(const ReserveOption& option, Words pairs, CuckooOptions& asked) {
  while (!pairs.empty() && !spells(pairs[0], option.word)) pairs = pairs.subspan(2);
  if (pairs.empty()) return {};
  const std::optional<std::int64_t> value = to_integer(pairs[1]);
  if (!value) return Refusal{fmt::format("Couldn't parse {}", option.label)};
  if (*value < option.least || *value > option.most) {
    return Refusal{
        fmt::format("{}: value must be in the range [{}, {}]", option.label, option.least, option.most)};
  }
  asked.*option.value = *value;
  return {};
}

Parsed<Settings> read_cuckoo_reserve(Words words) {
  if (words.size() % 2 == 0) return Refusal{wrong_arity("cf.reserve")};
  const std::optional<std::int64_t> capacity = to_integer(words[2]);
  if (!capacity) return Refusal{"Bad capacity"};
  CuckooOptions asked{.capacity = *capacity};
  for (const ReserveOption& option : reserve_options) {
    if (const auto read = read_reserve_option(option, words.subspan(3), asked); !read)
      return Refusal{read.error()};
  }
  for (std::size_t at = 3; at < words.size(); at += 2) {
    const auto is_it = [word = words[at]](const ReserveOption& option) { return spells(word, option.word); };
    if (std::ranges::any_of(reserve_options, is_it)) continue;
    return Refusal{fmt::format("ERR unknown option '{}'; use BUCKETSIZE, MAXITERATIONS or EXPANSION",
                               clipped(words[at]))};
  }
  if (!asked.capacity_fits()) return Refusal{"Capacity must be in the range [2 * BUCKETSIZE, 1073741824]"};
  return asked.settings();
}

Parsed<Items> read_cuckoo_insert(Words words, std::string_view command) {
  CuckooOptions asked;
  bool may_create = true;
  std::size_t at = 2;
  for (; at < words.size() && !spells(words[at], "items"); ++at) {
    if (spells(words[at], "nocreate")) {
      may_create = false;
      continue;
    }
    if (!spells(words[at], "capacity")) return Refusal{"Unknown argument received"};
    if (++at == words.size()) break;
    const std::optional<std::int64_t> capacity = to_integer(words[at]);
    if (!capacity) return Refusal{"Bad capacity"};
    asked.capacity = *capacity;
    if (!asked.capacity_fits())
      return Refusal{"Capacity must be in the range [cf-bucket-size * 2, 1073741824]"};
  }
  if (at + 1 >= words.size()) return Refusal{wrong_arity(command)};
  return Items{.first = at + 1, .create = may_create ? std::optional{asked.settings()} : std::nullopt};
}

// A filter in a cuckoo filter's terms: one table, of the buckets that its capacity would take. A remove
// leaves nothing behind, so no deleted item ever waits for a compaction.
struct CuckooFigures {
  explicit CuckooFigures(const Description& filter)
      : buckets(std::bit_ceil(capacity_to_show(filter) / bucket_size)),
        expansion(filter.descriptor.goal.grow ? filter.descriptor.goal.stated_expansion() : 0) {}

  static constexpr std::uint64_t tables = 1;
  static constexpr std::uint64_t deleted = 0;
  static constexpr std::uint64_t bucket_size = CuckooOptions{}.bucket_size;
  static constexpr std::uint64_t max_iterations = CuckooOptions{}.max_iterations;
  std::uint64_t buckets;
  std::uint64_t expansion;
};

}  // namespace

Parsed<Items> items_with_counting_filter(Words /*words*/) {
  return Items{.create = CuckooOptions{}.settings()};
}
Parsed<Items> cf_insert(Words words) { return read_cuckoo_insert(words, "cf.insert"); }
Parsed<Items> cf_insertnx(Words words) { return read_cuckoo_insert(words, "cf.insertnx"); }

void cf_reserve(Call& call) { reserve(call, read_cuckoo_reserve(call.words)); }

void cf_info(Call& call) {
  describe(call, call.name(), write_not_found, [&out = call.out](const Description& filter) {
    using Field = std::pair<std::string_view, std::uint64_t>;
    const CuckooFigures figures{filter};
    const std::array fields{Field{"Size", filter.bytes},
                            Field{"Number of buckets", figures.buckets},
                            Field{"Number of filters", CuckooFigures::tables},
                            Field{"Number of items inserted", filter.count},
                            Field{"Number of items deleted", CuckooFigures::deleted},
                            Field{"Bucket size", CuckooFigures::bucket_size},
                            Field{"Expansion rate", figures.expansion},
                            Field{"Max iterations", CuckooFigures::max_iterations}};
    out.map(fields.size());
    for (const auto& [label, value] : fields) {
      out.status(label);
      out.integer(static_cast<std::int64_t>(value));
    }
  });
}

void cf_debug(Call& call) {
  describe(call, call.name(), write_not_found, [&out = call.out](const Description& filter) {
    const CuckooFigures figures{filter};
    out.bulk(
        fmt::format("bktsize:{} buckets:{} items:{} deletes:{} filters:{} max_iterations:{} expansion:{}",
                    CuckooFigures::bucket_size, figures.buckets, filter.count, CuckooFigures::deleted,
                    CuckooFigures::tables, CuckooFigures::max_iterations, figures.expansion));
  });
}

// A table gives memory back as its keys leave, so there is nothing left to do.
void cf_compact(Call& call) {
  describe(
      call, call.name(), [](Writer& out) { out.error("Cuckoo filter was not found"); },
      [&out = call.out](const Description& /*filter*/) { out.status("OK"); });
}

}  // namespace bloomery::resp
