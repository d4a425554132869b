#include "common/protocol/shard_call.hpp"

#include <utility>

#include "common/base/overloaded.hpp"
#include "common/wire/versioned.hpp"

namespace bloomery {
namespace {

// A router of version 1 would not mirror an add or note one, nor refuse a merge or a check that it should.
bool involves_rebuild(const Response& response) {
  const auto is_built = [](const Descriptor& filter) {
    return filter.is_rebuilding() || filter.filling || filter.only_loaded || is_hidden(filter.name);
  };
  return std::visit(Overloaded{[](const response::Answers& written) { return written.rebuild != 0; },
                               [](const Error& error) { return error.code == ErrorCode::filling; },
                               [&](const response::Filters& found) {
                                 return std::ranges::any_of(found.descriptors, is_built);
                               },
                               [&](const response::Created& created) { return is_built(created.descriptor); },
                               [](const auto& /*other*/) { return false; }},
                    response);
}

}  // namespace

std::optional<std::string> encode_call(ProtocolVersion version, const Call& call) {
  return wire::encode_frame(version, CallFrame{call});
}

std::optional<std::string> encode_reply(ProtocolVersion version, Reply reply) {
  // Routers are not members, so an old one may outlast the rise. It would use the kind's byte unchecked.
  if (version != newest_version && !has_known_kinds(reply.response, version)) reply.response = unknown_kind();
  if (version != newest_version && involves_rebuild(reply.response))
    reply.response =
        Error{ErrorCode::unavailable,
              "this router is too old for a filter that has been rebuilt or is being loaded; upgrade it"};
  return wire::encode_frame(version, CallFrame{std::move(reply)});
}

std::optional<Reply> decode_reply(std::string_view frame) {
  std::optional<CallFrame> decoded = wire::decode_frame<CallFrame>(frame);
  Reply* reply = decoded ? std::get_if<Reply>(&*decoded) : nullptr;
  if (reply == nullptr) return std::nullopt;
  return std::move(*reply);
}

bool can_ask(ProtocolVersion version, const std::shared_ptr<const Request>& request) {
  if (version == newest_version) return true;
  // Every other request with a kind in it follows one of these.
  if (const auto* create = std::get_if<request::Create>(&*request);
      create != nullptr && !create->descriptor.has_known_kind(version)) {
    return false;
  }
  if (const auto* begin = std::get_if<request::BeginImport>(&*request);
      begin != nullptr && !begin->descriptor.has_known_kind(version)) {
    return false;
  }
  // A digest covers encoded catalog entries, so those of two versions differ.
  return !std::holds_alternative<request::Digest>(*request) && encode_call(version, {.request = request});
}

}  // namespace bloomery
