#include "common/cluster/etcd/marks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace bloomery::etcd {
namespace {

constexpr const char* marks_folder = "marks/";
constexpr int id_base = 16;

std::string marks_key(NodeId node) { return fmt::format("{}{:016x}", marks_folder, node); }

std::string encode_marks(ClusterId cluster, const Marks& marks) {
  nlohmann::json rows = nlohmann::json::array();
  for (const auto& [shard, mark] : marks) rows.push_back({shard, mark.epoch, mark.index});
  return nlohmann::json{{"format", 1}, {"cluster", fmt::format("{:016x}", cluster)}, {"marks", rows}}.dump();
}

Marks decode_marks(const nlohmann::json& rows) {
  Marks marks;
  for (const nlohmann::json& row : rows) {
    if (!std::ranges::all_of(row, &nlohmann::json::is_number_unsigned))
      throw std::invalid_argument{"no count"};
    marks[row.at(0).get<ShardId>()] = {row.at(1).get<Epoch>(), row.at(2).get<LogIndex>()};
  }
  return marks;
}

}  // namespace

void StoredMarks::apply(const KeyValue& change) {
  if (!change.key.starts_with(marks_folder)) return;
  if (change.deleted) {
    values_.erase(change.key);
    return;
  }
  try {
    const auto value = nlohmann::json::parse(change.value);
    const ClusterId cluster = std::stoull(value.at("cluster").get<std::string>(), nullptr, id_base);
    values_[change.key] = {cluster, decode_marks(value.at("marks"))};
  } catch (const std::exception&) {
    values_[change.key] = {};
  }
}

Marks StoredMarks::highest(ClusterId cluster) const {
  Marks marks;
  for (const auto& [key, value] : values_) {
    if (value.cluster == cluster) raise_marks(marks, value.marks);
  }
  return marks;
}

std::optional<Transaction> StoredMarks::plan(NodeId self, const Marks& wanted,
                                             const ClusterView& view) const {
  Marks top = highest(view.id);
  Marks own;
  for (const auto& [shard, mark] : wanted) {
    if (mark > top[shard]) own[shard] = top[shard] = mark;
  }
  if (own.empty()) return std::nullopt;

  // A mark that only equals the highest stays, or two nodes could each leave it to the other.
  const auto still_counts = [&top](const auto& mark) { return mark.second >= top[mark.first]; };
  Transaction transaction;
  for (const auto& [key, value] : values_) {
    const auto has_key = [&key = key](const Member& member) { return marks_key(member.id) == key; };
    if (value.cluster == view.id && key == marks_key(self)) {
      std::ranges::copy_if(value.marks, std::inserter(own, own.end()), still_counts);
    } else if (transaction.then.empty() && key != marks_key(self) &&
               std::ranges::none_of(view.members, has_key) &&
               (value.cluster != view.id || std::ranges::none_of(value.marks, still_counts))) {
      transaction.then.emplace_back(Delete{key});
    }
  }
  transaction.then.emplace_back(Put{marks_key(self), encode_marks(view.id, own)});
  return transaction;
}

}  // namespace bloomery::etcd
