#include "node/shard/payload.hpp"

#include <type_traits>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/wire/codec.hpp"

namespace bloomery::node {
namespace {

template <Payload::Control Kind, class T>
constexpr bool decodes_as =
    std::is_same_v<std::variant_alternative_t<static_cast<std::size_t>(Kind) - 1, Command>, T>;

static_assert(decodes_as<Payload::Control::no_op, command::NoOp>);
static_assert(decodes_as<Payload::Control::accept_loss, command::AcceptLoss>);
static_assert(decodes_as<Payload::Control::close_loss, request::CloseLoss>);

// With room for all of it, a batch of keys is encoded in one allocation and with none to spare.
std::size_t expected_bytes(const Command& command) {
  return std::visit(
      [](const auto& held) {
        std::size_t bytes = 96;
        if constexpr (requires { held.keys->slices; }) {
          bytes += (held.keys->hashes.size() + 2 * held.keys->slices.size()) * sizeof(filter::KeyHash);
        } else if constexpr (requires { held.keys->shares; }) {
          bytes += (held.keys->hashes.size() + 3 * held.keys->shares.size()) * sizeof(filter::KeyHash);
        }
        return bytes;
      },
      command);
}

}  // namespace

Payload payload_of(Command command) {
  Payload payload{codec::encode(command, expected_bytes(command))};
  payload.decoded() = std::move(command);
  return payload;
}

const Command* decode(const Payload& payload) {
  std::any& decoded = payload.decoded();
  if (!decoded.has_value()) {
    if (auto command = codec::decode<Command>(payload.encoded())) decoded = *std::move(command);
  }
  return std::any_cast<Command>(&decoded);
}

bool well_formed(const Payload& payload) {
  const Command* command = decode(payload);
  return command != nullptr && is_valid(*command);
}

const Command& command_of(const Entry& entry) {
  const Command* command = decode(entry.payload);
  INVARIANT(command != nullptr);
  return *command;
}

}  // namespace bloomery::node
