#include "node/shard/well_formed.hpp"

#include <algorithm>
#include <functional>

#include "common/base/limits.hpp"
#include "common/base/overloaded.hpp"
#include "common/filter/core/filter_kind.hpp"

namespace bloomery::node {
namespace {

bool sound(const KeyBatch& keys) {
  std::uint64_t total = 0;
  for (const PartitionSlice& slice : keys.slices) total += slice.keys;
  return keys.width >= 1 && total * keys.width == keys.hashes.size() && total <= limits::request_keys &&
         std::ranges::adjacent_find(keys.slices, std::greater_equal{}, &PartitionSlice::partition) ==
             keys.slices.end();
}

bool sound(Duration span) { return span >= -limits::span && span <= limits::span; }

bool sound(const Descriptor& descriptor) {
  return (!descriptor.expiry || sound(descriptor.expiry->left)) && descriptor.first_layer.valid() &&
         descriptor.first_layer.type == descriptor.goal.type &&
         (!descriptor.goal.kind().can(filter::Capability::rotate) || descriptor.goal.window_seconds > 0) &&
         descriptor.goal.partitions >= 1 && descriptor.goal.partitions <= limits::partitions &&
         descriptor.name.size() <= limits::name_bytes;
}

bool sound(const request::Replace& replace) {
  return replace.name.size() <= limits::name_bytes && !replace.from.empty() && replace.from != replace.name &&
         (!replace.source || sound(*replace.source));
}

}  // namespace

const KeyBatch* keys_of(const Request& request) {
  if (const auto* check = std::get_if<request::Check>(&request)) return &check->keys;
  if (const auto* add = std::get_if<request::Add>(&request)) return &add->keys;
  if (const auto* remove = std::get_if<request::Remove>(&request)) return &remove->keys;
  return nullptr;
}

const filter::Piece* piece_of(const Request& request) {
  if (const auto* load = std::get_if<request::LoadPiece>(&request)) return &load->piece;
  if (const auto* gauge = std::get_if<request::GaugePiece>(&request)) return &gauge->load.piece;
  if (const auto* unite = std::get_if<request::UnitePiece>(&request)) return &unite->load.piece;
  return nullptr;
}

bool well_formed(const Request& request) {
  if (const KeyBatch* keys = keys_of(request)) return sound(*keys);
  if (const auto* create = std::get_if<request::Create>(&request)) return sound(create->descriptor);
  if (const auto* make = std::get_if<request::MakePartitions>(&request)) return sound(make->descriptor);
  if (const filter::Piece* piece = piece_of(request)) return piece->valid();
  if (const auto* begin = std::get_if<request::BeginImport>(&request)) return sound(begin->descriptor);
  if (const auto* replace = std::get_if<request::Replace>(&request)) return sound(*replace);
  if (const auto* set = std::get_if<request::SetExpiry>(&request)) return sound(set->left);
  return true;
}

bool well_formed(const Command& command) {
  return std::visit(
      Overloaded{[](const command::Add& add) { return sound(*add.keys); },
                 [](const command::Remove& remove) { return sound(*remove.keys); },
                 [](const command::Unite& unite) { return unite.load.piece.valid(); },
                 [](const command::Create& create) { return sound(create.descriptor); },
                 [](const request::MakePartitions& make) { return sound(make.descriptor); },
                 [](const request::LoadPiece& load) { return load.piece.valid(); },
                 [](const command::BeginImport& begin) { return sound(begin.import.descriptor); },
                 [](const command::Replace& replace) { return sound(replace.target); },
                 [](const command::SetExpiry& set) { return sound(set.target.left); },
                 [](const command::Grow& grow) {
                   return std::ranges::all_of(grow.growths, [](const command::NewLayers& growth) {
                     return std::ranges::all_of(growth.layers, &filter::LayerGeometry::valid);
                   });
                 },
                 [](const auto&) { return true; }},
      command);
}

}  // namespace bloomery::node
