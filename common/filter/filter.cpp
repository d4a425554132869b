#include "common/filter/include/bloomery/filter.hpp"

#include <algorithm>
#include <array>
#include <istream>
#include <ostream>
#include <random>
#include <utility>

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/merge.hpp"

namespace bloomery::filter {
namespace {

using Code = FilterError::Code;

constexpr std::uint64_t max_seed = (std::uint64_t{1} << 53) - 1;
constexpr std::uint32_t max_expansion = 32768;

// Keys that are hashed and sorted by partition together.
constexpr std::size_t run_keys = 8192;

void require(bool holds, Code code, std::string_view message) {
  if (!holds) throw FilterError{code, std::string{message}};
}

std::string why_full(const Goal& goal) {
  if (goal.grow) return "the filter can grow no more at its error_rate";
  if (goal.kind().can(Capability::grow)) return "the filter is full and grow is false; make a larger one";
  return "the filter is full, and " + goal.kind().phrase() + " cannot grow; make a larger one";
}

ExportHeader resolve(const Options& options) {
  const auto valid = [](bool holds, std::string_view message) {
    require(holds, Code::invalid_options, message);
  };
  if (find_kind(options.type) == nullptr) valid(false, "type must be " + type_names());
  const FilterKind* named = find_kind(options.type, options.layout);
  if (named == nullptr) {
    throw FilterError{Code::invalid_options, "layout must be " + layout_names(options.type) + " for a " +
                                                 std::string{name_of(options.type)} + " filter"};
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
  valid(goal.expansion >= 1 && goal.expansion <= max_expansion, "expansion must be from 1 to 32768");
  valid(options.partitions != 0U && goal.partitions <= max_partitions, "partitions must be from 1 to 65536");
  valid(options.seed.value_or(0) <= max_seed, "seed must be below 2^53");
  valid(!foreign || (goal.partitions <= 1 && options.seed.value_or(0) == 0),
        "partitions must be 1 and seed 0 for a " + std::string{kind.name()} + " filter");
  valid((goal.window_seconds > 0) == kind.can(Capability::rotate),
        "window_seconds must be set for a " + type_names(Capability::rotate) + " filter, and for no other");
  const std::optional<Plan> planned = plan(goal);
  valid(planned.has_value(), "capacity is too large for this error_rate, type and number of partitions");
  goal.partitions = planned->partitions;

  ExportHeader header{goal, options.seed.value_or(0), planned->first_layer};
  if (!options.seed && !foreign) {
    std::random_device random;
    header.seed = std::uniform_int_distribution<std::uint64_t>{0, max_seed}(random);
  }
  return header;
}

// A partition's answer, as the library's caller gets it.
bool told(Answer answer) { return answer == Answer::yes; }
std::uint32_t told(std::uint32_t count) { return count; }
template <class Slot>
using Told = decltype(told(Slot{}));

}  // namespace

struct Filter::State {
  explicit State(const ExportHeader& settings)
      : header{settings}, hashing{header.goal.kind().hashing()}, partitions(settings.goal.partitions) {
    for (AnyState& partition : partitions) partition = AnyState::start(header.first_layer);
  }

  void need(Capability capability, const char* verb) const {
    if (header.goal.kind().can(capability)) return;
    throw FilterError{Code::incompatible, "only a " + type_names(capability) + " filter can " + verb};
  }

  // In both, `act` gets the number of a partition, and some of its keys in their order, with a Slot each.
  template <class Slot = Answer, class Act>
  [[nodiscard]] Told<Slot> answer(std::string_view key, Act act) const {
    std::uint32_t partition = 0;
    std::array<KeyHash, 2> hashes{};
    Slot answer{};
    hashing.hash_keys({&key, 1}, header.seed, header.goal.partitions, {&partition, 1}, hashes);
    act(partition, std::span{hashes}.first(hashing.width), std::span{&answer, 1});
    return told(answer);
  }

  template <class Slot = Answer, class Act>
  [[nodiscard]] std::vector<Told<Slot>> answer(std::span<const std::string_view> keys, Act act) const {
    const std::size_t width = hashing.width;
    const std::size_t most = std::min(keys.size(), std::max(run_keys, partitions.size()));
    std::vector<Told<Slot>> result(keys.size());
    std::vector<std::uint32_t> partition_of(most);
    std::vector<KeyHash> hashes(most * width);
    std::vector<Slot> answers(most);
    for (std::size_t first = 0; first < keys.size(); first += most) {
      const std::size_t count = std::min(most, keys.size() - first);
      hashing.hash_keys(keys.subspan(first, count), header.seed, header.goal.partitions, partition_of,
                        hashes);
      if (partitions.size() == 1) {
        act(0, std::span{hashes}.first(count * width), std::span{answers}.first(count));
      } else {
        answer_by_partition(partition_of, std::span{hashes}.first(count), std::span{answers}, act);
      }
      for (std::size_t key = 0; key < count; ++key) result[first + key] = told(answers[key]);
    }
    return result;
  }

  template <class Slot, class Act>
  void answer_by_partition(std::span<const std::uint32_t> partition_of, std::span<const KeyHash> hashes,
                           std::span<Slot> answers, Act act) const {
    std::vector<std::size_t> next(partitions.size());
    for (const std::uint32_t partition : partition_of.first(hashes.size())) ++next[partition];
    std::size_t start = 0;
    for (std::size_t& place : next) start += std::exchange(place, start);

    std::vector<KeyHash> sorted(hashes.size());
    std::vector<Slot> sorted_answers(hashes.size());
    for (std::size_t key = 0; key < hashes.size(); ++key) sorted[next[partition_of[key]]++] = hashes[key];
    start = 0;
    for (std::uint32_t partition = 0; partition < next.size(); start = next[partition++]) {
      const std::size_t count = next[partition] - start;
      if (count == 0) continue;
      act(partition, std::span{sorted}.subspan(start, count),
          std::span{sorted_answers}.subspan(start, count));
    }
    for (std::size_t key = hashes.size(); key-- > 0;)
      answers[key] = sorted_answers[--next[partition_of[key]]];
  }

  template <class Keys>
  [[nodiscard]] auto check(Keys keys) const {
    return answer(keys, [this](std::uint32_t partition, auto hashes, auto answers) {
      partitions[partition]->check(hashes, answers);
    });
  }

  template <class Keys>
  [[nodiscard]] auto count(Keys keys) const {
    need(Capability::count, "count keys");
    return answer<std::uint32_t>(keys, [this](std::uint32_t partition, auto hashes, auto counts) {
      partitions[partition]->counts(hashes, counts);
    });
  }

  template <class Keys>
  auto add(Keys keys) {
    return answer(keys, [this](std::uint32_t partition, auto hashes, auto answers) {
      add_growing(*partitions[partition], hashes, answers);
    });
  }

  template <class Keys>
  auto remove(Keys keys) {
    need(Capability::remove, "remove keys");
    return answer(keys, [this](std::uint32_t partition, auto hashes, auto answers) {
      partitions[partition]->remove(hashes, answers);
    });
  }

  void add_growing(PartitionState& state, std::span<const KeyHash> hashes, std::span<Answer> answers) const {
    for (std::size_t left = state.add(hashes, answers); left > 0;
         left = state.add_unsettled(hashes, answers)) {
      const Shortage shortage = state.shortage(header.goal, unsettled_hashes(hashes, answers));
      require(shortage != Shortage::top_count, Code::full, "a key's count is at its top; remove it first");
      if (shortage == Shortage::capacity) throw FilterError{Code::full, why_full(header.goal)};
      // For one key, since the others may be repeats of it.
      for (const LayerGeometry& layer : state.growth(header.goal, 1, UINT64_MAX).layers) state.grow({layer});
    }
  }

  template <class Number, class Part>
  [[nodiscard]] Number sum(Number (Part::*figure)() const) const {
    Number total = 0;
    for (const AnyState& partition : partitions) total += (*partition.*figure)();
    return total;
  }

  ExportHeader header;
  const Hashing& hashing;
  std::vector<AnyState> partitions;
};

Filter::Filter(const Options& options) : state_{std::make_unique<State>(resolve(options))} {}
Filter::Filter(std::unique_ptr<State> state) : state_{std::move(state)} {}
Filter::Filter(Filter&& other) noexcept = default;
Filter& Filter::operator=(Filter&& other) noexcept = default;
Filter::~Filter() = default;

Filter Filter::like(const Filter& other) {
  const ExportHeader& model = other.state_->header;
  return Filter{std::make_unique<State>(ExportHeader{model.goal, model.seed, model.first_layer})};
}

Filter Filter::read(std::istream& in, FileFormat format) {
  require(!in.fail(), Code::stream_failed, "the file cannot be read");
  const std::unique_ptr<FileReader> reader = make_reader(format);
  std::unique_ptr<State> state;
  std::chrono::milliseconds age{};
  std::string buffer(std::size_t{1} << 16, '\0');
  while (in) {
    try {
      in.read(buffer.data(), static_cast<std::streamsize>(buffer.size()));
    } catch (const std::ios_base::failure&) {
      // A stream that was told to throw does so at its end as well. Its state tells which it was.
    }
    require(!in.bad(), Code::stream_failed, "the file cannot be read");
    for (std::string_view input{buffer.data(), static_cast<std::size_t>(in.gcount())}; !input.empty();) {
      FileReader::Item item = reader->read(input);
      if (const auto* fault = std::get_if<FileReader::Fault>(&item)) {
        throw FilterError{Code::bad_file, fault->message};
      }
      if (auto* header = std::get_if<ExportHeader>(&item)) {
        age = age_of(*header, std::chrono::floor<FileTime::duration>(std::chrono::system_clock::now()));
        header->exported_at.reset();
        state = std::make_unique<State>(*header);
      }
      if (auto* piece = std::get_if<Piece>(&item);
          piece != nullptr && age_piece(*piece, state->header.goal, age))
        state->partitions[piece->partition]->load(*piece);
    }
  }
  if (const auto fault = reader->finish()) throw FilterError{Code::bad_file, fault->message};
  return Filter{std::move(state)};
}

void Filter::write(std::ostream& out, FileFormat format) const {
  if (format == FileFormat::guava) state_->need(Capability::guava, "be written in Guava's format");
  const std::unique_ptr<FileWriter> writer = make_writer(format);
  const auto put = [&](const std::string& bytes) {
    out.write(bytes.data(), static_cast<std::streamsize>(bytes.size())).flush();
    require(!out.fail(), Code::stream_failed, "the file cannot be written");
  };
  put(writer->begin(state_->header));
  for (std::uint32_t index = 0; index < state_->partitions.size(); ++index) {
    state_->partitions[index]->for_each_piece([&](Piece& piece) {
      piece.partition = index;
      put(writer->write(piece));
    });
  }
  put(writer->end());
}

bool Filter::check(std::string_view key) const { return state_->check(key); }
std::vector<bool> Filter::check(std::span<const std::string_view> keys) const { return state_->check(keys); }
bool Filter::add(std::string_view key) { return state_->add(key); }
std::vector<bool> Filter::add(std::span<const std::string_view> keys) { return state_->add(keys); }
bool Filter::remove(std::string_view key) { return state_->remove(key); }
std::vector<bool> Filter::remove(std::span<const std::string_view> keys) { return state_->remove(keys); }
std::uint32_t Filter::count(std::string_view key) const { return state_->count(key); }
std::vector<std::uint32_t> Filter::count(std::span<const std::string_view> keys) const {
  return state_->count(keys);
}

void Filter::rotate() {
  state_->need(Capability::rotate, "rotate");
  for (AnyState& partition : state_->partitions) partition->rotate();
}

void Filter::merge(const Filter& other) {
  if (const auto obstacle = merge_obstacle(state_->header, other.state_->header)) {
    throw FilterError{Code::incompatible, *obstacle};
  }
  require(&other != this, Code::incompatible, "a filter cannot be merged into itself");
  const std::vector<AnyState>& sources = other.state_->partitions;
  std::vector<std::vector<std::uint64_t>> gains;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    const PartitionState& target = *state_->partitions[index];
    const std::vector<LayerState> from = sources[index]->layers();
    require(target.bytes_to_load({.layers = from}).has_value(), Code::incompatible,
            "geometry differs: the filters have grown layers of different sizes");
    std::vector<std::uint64_t>& gained = gains.emplace_back(from.size());
    sources[index]->for_each_piece([&](const Piece& piece) {
      std::ranges::transform(gained, target.keys_gained(piece), gained.begin(), std::plus{});
    });
    require(gained.front() < count_overflow, Code::full, "a key's count would pass its top");
    require(target.has_room_for(*sources[index], gained), Code::full,
            "the union would exceed the capacity, and with it the error_rate");
  }
  for (std::size_t index = 0; index < sources.size(); ++index)
    state_->partitions[index]->unite_whole(*sources[index], gains[index]);
  state_->header.lost_keys_at = std::max(state_->header.lost_keys_at, other.state_->header.lost_keys_at);
}

Options Filter::options() const {
  const Goal& goal = state_->header.goal;
  return {goal.capacity,   goal.error_rate,     goal.kind().type(),  goal.grow,           goal.expansion,
          goal.partitions, state_->header.seed, goal.window_seconds, goal.kind().layout()};
}

std::uint64_t Filter::count() const { return state_->sum(&PartitionState::count); }
std::uint64_t Filter::bytes() const { return state_->sum(&PartitionState::bytes); }

double Filter::estimated_error_rate() const {
  return state_->sum(&PartitionState::estimated_error_rate) / static_cast<double>(state_->partitions.size());
}

}  // namespace bloomery::filter
