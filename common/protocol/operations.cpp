#include "common/protocol/operations.hpp"

#include "common/base/overloaded.hpp"

namespace bloomery {
namespace {

struct DropFinder {
  bool found = false;

  static void name(const std::string& /*name*/) {}
  void name_to_drop(const std::string& /*name*/) { found = true; }
  void filter(FilterId /*id*/, Use use) { found = found || use == Use::drop; }
  static void earlier_reply(const Ticket& /*ticket*/, Hashes /*hashes*/, PartitionId /*id*/) {}
};

}  // namespace

request::Traits traits_of(const Request& request) {
  return std::visit(
      []<class Op>(const Op& /*op*/) {
        static_assert(Operation<Op>, "this request lacks a part: see common/protocol/operation.hpp");
        return Op::traits;
      },
      request);
}

bool is_valid(const Request& request) {
  return std::visit([](const auto& op) { return op.valid(); }, request);
}

bool is_valid(const Command& command) {
  return std::visit(
      []<class T>(const T& logged) {
        static_assert(LoggedCommand<T>, "this command lacks a part: see common/protocol/operation.hpp");
        return logged.valid();
      },
      command);
}

bool has_known_kinds(const Response& response, ProtocolVersion version) {
  const auto filters = [version](const auto& all) {
    return std::ranges::all_of(all, [version](const Descriptor& one) { return one.has_known_kind(version); });
  };
  const auto layers = [version](const auto& all) {
    return std::ranges::all_of(
        all, [version](const auto& layer) { return is_known_in(version, layer.geometry.kind_id); });
  };
  return std::visit(
      Overloaded{
          [&](const response::Filters& found) { return filters(found.descriptors); },
          [&](const response::Inventory& page) { return filters(page.listed) && filters(page.unlisted); },
          [&](const response::Created& created) { return created.descriptor.has_known_kind(version); },
          [&](const response::Load& load) { return load.descriptor.has_known_kind(version); },
          [&](const response::Gain& gain) { return layers(gain.layers); },
          [&](const filter::Cut& cut) { return layers(cut.piece.layers); },
          [&](const response::Gains& all) {
            return std::ranges::all_of(all.gains, layers, &response::Gain::layers);
          },
          [&](const response::Cuts& all) {
            return std::ranges::all_of(all.cuts,
                                       [&](const filter::Cut& cut) { return layers(cut.piece.layers); });
          },
          [&](const response::ExportedFilters& all) {
            return std::ranges::all_of(all.filters, [&](const auto& one) {
              return std::ranges::all_of(one.pieces, layers, &filter::Piece::layers);
            });
          },
          [](const auto& /*has_no_type*/) { return true; }},
      response);
}

Error unknown_kind() {
  return {ErrorCode::unavailable,
          "a node holds a filter of a type or layout that this router lacks; upgrade the router"};
}

std::uint64_t weight_of(const Request& request) {
  return std::visit(
      []<class Op>(const Op& op) -> std::uint64_t {
        if constexpr (Weighed<Op>) return op.weight();
        return 0;
      },
      request);
}

bool only_drops(const Command& command) {
  DropFinder finder;
  std::visit([&finder](const auto& logged) { logged.needs(finder); }, command);
  return finder.found;
}

}  // namespace bloomery
