#include "common/filter/include/bloomery/filter.hpp"

#include <cmath>
#include <random>
#include <utility>

#include "common/filter/library/filter_state.hpp"

// A Filter's settings and figures. Its keys, files and merges are under library/.
namespace bloomery::filter {
namespace {

constexpr std::uint64_t max_seed = (std::uint64_t{1} << 53) - 1;
constexpr std::uint32_t max_expansion = 32768;

ExportHeader resolve(const Options& options) {
  const auto valid = [](bool holds, std::string_view message) {
    require(holds, FilterError::Code::invalid_options, message);
  };
  if (find_kind(options.type) == nullptr) valid(false, "type must be " + type_names());
  const FilterKind* named = find_kind(options.type, options.layout);
  if (named == nullptr) {
    throw FilterError{FilterError::Code::invalid_options, "layout must be " + layout_names(options.type) +
                                                              " for a " + std::string{name_of(options.type)} +
                                                              " filter"};
  }
  const FilterKind& kind = *named;
  const bool foreign = kind.hashing().foreign;
  Goal goal{.capacity = options.capacity,
            .error_rate = options.error_rate,
            .grow = options.grow.value_or(kind.can(Capability::grow)),
            .expansion = options.expansion,
            .partitions = options.partitions.value_or(0),
            .kind_id = kind.id(),
            .window_seconds = options.window_seconds};
  valid(goal.capacity >= 1 && goal.capacity <= max_capacity, "capacity must be from 1 to 2^40");
  valid(goal.error_rate >= min_error_rate && goal.error_rate <= 0.5, "error_rate must be from 1e-9 to 0.5");
  valid(!goal.grow || kind.can(Capability::grow), "grow must be false for " + kind.phrase());
  valid(goal.open_ended() ? goal.may_be_open_ended() : goal.expansion <= max_expansion,
        "expansion must be from 1 to 32768, or 0 for a bloom filter with the layout ordered that grows");
  valid(options.partitions != 0U && goal.partitions <= max_partitions, "partitions must be from 1 to 65536");
  valid(options.seed.value_or(0) <= max_seed, "seed must be below 2^53");
  valid(!foreign || (goal.partitions <= 1 && options.seed.value_or(0) == 0),
        "partitions must be 1 and seed 0 for " + kind.phrase());
  valid((goal.window_seconds > 0) == kind.can(Capability::rotate),
        "window_seconds must be set for a " + type_names(Capability::rotate) + " filter, and for no other");
  const std::optional<Plan> planned = plan(goal);
  valid(planned.has_value(),
        kind.can(Capability::redisbloom)
            ? "the layout redisbloom cannot keep this error_rate at this capacity"
            : "capacity is too large for this error_rate, type and number of partitions");
  goal.partitions = planned->partitions;

  ExportHeader header{goal, options.seed.value_or(0), planned->first_layer};
  if (!options.seed && !foreign) {
    std::random_device random;
    header.seed = std::uniform_int_distribution<std::uint64_t>{0, max_seed}(random);
  }
  return header;
}

template <class Part>
std::uint64_t sum_over(const WholeFilter& filter, std::uint64_t (Part::*figure)() const) {
  std::uint64_t total = 0;
  for (const std::uint32_t number : filter.numbers) total += (*filter.partitions[number].*figure)();
  return total;
}

}  // namespace

Filter::Filter(const Options& options) : state_{std::make_unique<State>(resolve(options))} {}
Filter::Filter(std::unique_ptr<State> state) : state_{std::move(state)} {}
Filter::Filter(Filter&& other) noexcept = default;
Filter& Filter::operator=(Filter&& other) noexcept = default;
Filter::~Filter() = default;

Filter Filter::like(const Filter& other) {
  const ExportHeader& model = other.state_->header;
  return Filter{std::make_unique<State>(ExportHeader{model.goal, model.seed, model.first_layer})};
}

void Filter::rotate() {
  state_->need(Capability::rotate, "rotate");
  for (const std::uint32_t number : state_->numbers)
    state_->partitions[number]->rotate(state_->header.first_layer);
}

Options Filter::options() const {
  const Goal& goal = state_->header.goal;
  return {goal.capacity,   goal.error_rate,     goal.kind().type(),  goal.grow,           goal.expansion,
          goal.partitions, state_->header.seed, goal.window_seconds, goal.kind().layout()};
}

std::uint64_t Filter::count() const { return sum_over(*state_, &PartitionState::count); }
std::uint64_t Filter::bytes() const { return sum_over(*state_, &PartitionState::bytes); }

double Filter::estimated_error_rate() const {
  double sum = 0;
  for (const std::uint32_t number : state_->numbers)
    sum += std::ldexp(state_->partitions[number]->estimated_error_rate(),
                      -state_->tree.place_of(number).span.depth);
  return sum / state_->header.goal.partitions;
}

}  // namespace bloomery::filter
