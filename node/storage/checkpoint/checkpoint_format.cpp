#include "node/storage/checkpoint/checkpoint_format.hpp"

#include "node/storage/encoding.hpp"

namespace bloomery::node::checkpoint {
namespace {

constexpr char checks_tag = 'c';
constexpr char header_tag = 'h';
constexpr char page_tag = 'p';

std::string checks_key(PartitionId id) { return make_key(partition_tag, id.filter, id.index, checks_tag); }

}  // namespace

std::uint64_t Header::bytes() const {
  return Partition::overhead_bytes + PartitionSums::of(id, layers, 0).bytes;
}

Partition Header::stub() const {
  Partition partition;
  partition.generation = generation;
  partition.goal = goal;
  partition.position = version.position;
  partition.last_add = last_add;
  partition.set_rotation_due(rotation_due);
  partition.set_handover(handover);
  partition.set_rebuild(rebuild);
  partition.set_transition(transition);
  return partition;
}

PartitionFigures Header::figures(bool with_rate) const {
  return {.index = id.index,
          .generation = generation,
          .goal = goal,
          .position = version.position,
          .layers = layers,
          .totals = totals ? *totals : PartitionTotals::of(layers, with_rate),
          .last_add = last_add,
          .transition = transition};
}

void Tally::move(PartitionId id, LogIndex from, LogIndex to) {
  const auto fingerprint = [id](LogIndex at) {
    return at == 0 ? 0 : checksum(header_key(id), codec::raw(at));
  };
  count = count - (from == 0 ? 0 : 1) + (to == 0 ? 0 : 1);
  digest += fingerprint(to) - fingerprint(from);
}

std::string catalog_entry_key(const std::string& name) { return catalog_entry_tag + name; }

std::string header_key(PartitionId id) { return make_key(partition_tag, id.filter, id.index, header_tag); }

std::string page_key(PartitionId id, const PageRef& page) {
  return make_key(partition_tag, id.filter, id.index, page_tag, page.id.layer, page.id.page,
                  page.slot ? 'b' : 'a');
}

std::string replies_key(std::uint32_t number) { return make_key(replies_tag, number); }

std::string summary_key() { return make_key(summary_tag); }

bool is_page_key(std::string_view key) {
  static const std::size_t length = page_key({}, {}).size();
  return key.size() == length && key.front() == partition_tag;
}

std::optional<PartitionId> partition_of_key(std::string_view key) {
  constexpr std::size_t index_at = 1 + sizeof(FilterId);
  if (!key.starts_with(partition_tag) || key.size() < index_at + sizeof(std::uint32_t)) return std::nullopt;
  const auto number = [key](std::size_t first, std::size_t bytes) {
    std::uint64_t value = 0;
    for (const char byte : key.substr(first, bytes)) value = value << 8U | static_cast<unsigned char>(byte);
    return value;
  };
  return PartitionId{number(1, sizeof(FilterId)),
                     static_cast<std::uint32_t>(number(index_at, sizeof(std::uint32_t)))};
}

Record checks_record(const PartitionChecks& checks) {
  std::string key = checks_key(checks.id);
  std::string value = seal(key, checks);
  return {std::move(key), std::move(value)};
}

bool is_checks_key(std::string_view key) {
  static const std::size_t length = checks_key({}).size();
  return key.size() == length && key.front() == partition_tag && key.back() == checks_tag;
}

std::optional<PartitionChecks> parse_checks(std::string_view key, std::string_view value) {
  return unseal<PartitionChecks>(key, value);
}

KeyRange only(const std::string& key) { return {key, key + '\0'}; }

KeyRange partition_keys(PartitionId id) {
  return {checks_key(id), make_key(partition_tag, id.filter, id.index, char{page_tag + 1})};
}

KeyRange filter_keys(FilterId filter) {
  return {checks_key({filter, 0}), partition_keys({filter, std::numeric_limits<std::uint32_t>::max()}).end};
}

std::string after_partition_of(std::string_view key) {
  return std::string{key.substr(0, 1 + sizeof(FilterId) + sizeof(std::uint32_t))} + char{page_tag + 1};
}

}  // namespace bloomery::node::checkpoint
