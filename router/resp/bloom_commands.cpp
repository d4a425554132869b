#include <algorithm>
#include <array>

#include "common/base/limits.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "router/resp/filter_calls.hpp"
#include "router/resp/handlers.hpp"

namespace bloomery::resp {
namespace {

constexpr double loosest_rate = 0.25;

// RedisBloom's options, with its defaults.
struct Reservation {
  double error_rate = 0.01;
  std::int64_t capacity = 100;
  std::int64_t expansion = 2;
  bool nonscaling = false;

  [[nodiscard]] bool rate_fits() const { return error_rate > 0 && error_rate < 1; }
  [[nodiscard]] bool capacity_fits() const {
    return capacity >= 1 && capacity <= std::int64_t{limits::capacity};
  }
  [[nodiscard]] bool expansion_fits() const { return expansion >= 0 && expansion <= limits::expansion; }

  // Once all three fit.
  [[nodiscard]] Parsed<Settings> settings() const {
    if (error_rate < limits::min_error_rate) {
      return Refusal{fmt::format("ERR error rate is {}; use a number from 1e-9 to {}", error_rate,
                                 limits::max_error_rate)};
    }
    Settings wanted{.any_layout = true, .yields_to_template = true};
    wanted.goal.kind_id = filter::find_kind(filter::Type::bloom)->id();
    wanted.goal.capacity = static_cast<std::uint64_t>(capacity);
    wanted.goal.error_rate = std::min(error_rate, loosest_rate);
    wanted.goal.grow = !nonscaling && expansion > 0;
    if (wanted.goal.grow) wanted.goal.expansion = static_cast<std::uint32_t>(expansion);
    return wanted;
  }
};

Parsed<Settings> read_reserve(Words words) {
  if (words.size() > 7) return Refusal{wrong_arity("bf.reserve")};
  Reservation asked;
  const auto rate = to_number(words[2]);
  if (!rate) return Refusal{"ERR bad error rate"};
  asked.error_rate = *rate;
  if (!asked.rate_fits()) return Refusal{"ERR error rate must be in the range (0.000000, 1.000000)"};
  const auto capacity = to_integer(words[3]);
  if (!capacity) return Refusal{"ERR bad capacity"};
  asked.capacity = *capacity;
  if (!asked.capacity_fits()) return Refusal{"ERR capacity must be in the range [1, 1073741824]"};

  std::optional<std::int64_t> expansion;
  for (std::size_t at = 4; at < words.size(); ++at) {
    if (spells(words[at], "nonscaling")) {
      asked.nonscaling = true;
    } else if (spells(words[at], "expansion")) {
      if (++at == words.size()) return Refusal{"ERR no expansion"};
      expansion = to_integer(words[at]);
      if (!expansion) return Refusal{"ERR bad expansion"};
    } else {
      return Refusal{fmt::format("ERR unknown option '{}'; use EXPANSION or NONSCALING", clipped(words[at]))};
    }
  }
  if (asked.nonscaling && expansion.value_or(0) != 0) return Refusal{"Nonscaling filters cannot expand"};
  asked.expansion = expansion.value_or(asked.expansion);
  if (!asked.expansion_fits()) return Refusal{"ERR expansion must be in the range [0, 32768]"};
  return asked.settings();
}

// The first of `words` is an option of BF.INSERT that takes a value, or no option at all.
Parsed<void> read_insert_value(Words words, Reservation& asked) {
  const std::string_view value = words.size() > 1 ? words[1] : "";
  const char* complaint = nullptr;
  if (spells(words[0], "error")) {
    asked.error_rate = to_number(value).value_or(0);
    if (!asked.rate_fits()) complaint = "Bad error rate";
  } else if (spells(words[0], "capacity")) {
    asked.capacity = to_integer(value).value_or(0);
    if (!asked.capacity_fits()) complaint = "Bad capacity";
  } else if (spells(words[0], "expansion")) {
    asked.expansion = to_integer(value).value_or(-1);
    if (!asked.expansion_fits()) complaint = "Bad expansion";
  } else {
    return Refusal{"Unknown argument received"};
  }
  if (words.size() == 1) return Refusal{wrong_arity("bf.insert")};
  if (complaint != nullptr) return Refusal{complaint};
  return {};
}

struct InfoField {
  std::string_view option;
  std::string_view label;
  std::optional<std::uint64_t> value;
};

void write_info(const Description& filter, Words options, Writer& out) {
  const filter::Goal& goal = filter.descriptor.goal;
  const std::array all{
      InfoField{"capacity", "Capacity", capacity_to_show(filter)}, InfoField{"size", "Size", filter.bytes},
      InfoField{"filters", "Number of filters", filter.layers},
      InfoField{"items", "Number of items inserted", filter.count},
      InfoField{"expansion", "Expansion rate",
                goal.grow ? std::optional<std::uint64_t>{goal.stated_expansion()} : std::nullopt}};
  std::span<const InfoField> fields = all;
  if (!options.empty()) {
    const auto* one =
        std::ranges::find_if(all, [&](const InfoField& field) { return spells(options[0], field.option); });
    if (one == all.end()) return out.error("Invalid information value");
    fields = {one, 1};
  }
  const bool labelled = options.empty() || out.version == 3;
  labelled ? out.map(fields.size()) : out.array(1);
  for (const InfoField& field : fields) {
    if (labelled) out.status(field.label);
    field.value ? out.integer(static_cast<std::int64_t>(*field.value)) : out.null();
  }
}

}  // namespace

Parsed<Items> plain_items(Words /*words*/) { return Items{}; }
Parsed<Items> items_with_default_filter(Words /*words*/) {
  return Items{.create = *Reservation{}.settings()};
}

Parsed<Items> bf_insert(Words words) {
  Reservation asked;
  bool may_create = true;
  std::size_t at = 2;
  for (; at < words.size() && !spells(words[at], "items"); ++at) {
    if (spells(words[at], "nocreate")) {
      may_create = false;
    } else if (spells(words[at], "nonscaling")) {
      asked.nonscaling = true;
    } else if (const auto read = read_insert_value(words.subspan(at++), asked); !read) {
      return Refusal{read.error()};
    }
  }
  if (at + 1 >= words.size()) return Refusal{wrong_arity("bf.insert")};
  return asked.settings().map([&](const Settings& settings) {
    return Items{.first = at + 1, .create = may_create ? std::optional{settings} : std::nullopt};
  });
}

// During a move from RedisBloom, a filter that both sides reserve must be one that can be merged.
void bf_reserve(Call& call) {
  const Parsed<Settings> asked = read_reserve(call.words);
  if (!asked) return call.out.error(asked.error());
  call.router.templates().read(
      call.context(), call.then([&call, asked](const Result<const TemplateSet*>& all) {
        if (!all) return call.out.error(all.error());
        const auto* fitting = (*all)->match(call.words[1]);
        if (fitting == nullptr || !fitting->second.settings.goal.kind().can(filter::Capability::redisbloom))
          return reserve(call, asked);
        const Settings alike = asked->for_kind(fitting->second.settings.goal.kind());
        reserve(call, plan_filter(alike) ? alike : *asked);
      }));
}

void bf_card(Call& call) {
  describe(
      call, call.name(), [](Writer& out) { out.integer(0); },
      [&out = call.out](const Description& filter) { out.integer(static_cast<std::int64_t>(filter.count)); });
}

void bf_info(Call& call) {
  if (call.words.size() > 3) return call.out.error(wrong_arity("bf.info"));
  describe(call, call.name(), write_not_found,
           [&call](const Description& filter) { write_info(filter, call.words.subspan(2), call.out); });
}

}  // namespace bloomery::resp
