#include "router/http/keys/json_requests.hpp"

#include "router/http/keys/json_body.hpp"

namespace bloomery::api {
namespace {

class RequestsParser : JsonBody {
 public:
  RequestsParser(std::string_view body, ParsedRequests& parsed)
      : JsonBody(body, parsed.all, R"(send {"requests":[{"filter":"a","keys":["x","y"]}]})"),
        requests_(parsed.requests) {}

  Result<void> read(ondemand::parser& parser) {
    ondemand::object object;
    if (auto opened = open(parser, object); !opened) return opened;
    bool found = false;
    for (auto field : object) {
      std::string_view name;
      ondemand::array array;
      if (field.unescaped_key().get(name) != simdjson::SUCCESS) return refuse_syntax();
      if (name != "requests") return refuse(fmt::format("unknown field {}", http::excerpt(name)));
      if (std::exchange(found, true)) return refuse("the body gives requests twice");
      if (field.value().get_array().get(array) != simdjson::SUCCESS)
        return refuse("requests is not an array");
      if (auto taken = take_requests(array); !taken) return taken;
    }
    if (auto closed = close(); !closed) return closed;
    if (!found) return refuse("the body has no field requests");
    return {};
  }

 private:
  Result<void> take_requests(ondemand::array& array) {
    for (auto element : array) {
      if (requests_.size() == limits::request_filters) {
        return fail(ErrorCode::too_large, "the body has over {} requests; send fewer at once",
                    limits::request_filters);
      }
      ondemand::object request;
      const Result<void> taken = element.get_object().get(request) == simdjson::SUCCESS
                                     ? take_request(request)
                                     : Result<void>{refuse("it is not an object")};
      if (!taken)
        return fail(taken.error().code, "requests[{}]: {}", requests_.size(), taken.error().message);
    }
    return {};
  }

  Result<void> take_request(ondemand::object& object) {
    ParsedRequests::Request request{.first_key = static_cast<std::uint32_t>(batch_.keys.size())};
    begin_batch();
    bool has_filter = false;
    bool has_keys = false;
    for (auto field : object) {
      std::string_view name;
      ondemand::value value;
      if (field.unescaped_key().get(name) != simdjson::SUCCESS) return refuse_syntax();
      if (const auto error = field.value().get(value)) return refuse(error);
      Result<void> taken;
      if (name == "filter") {
        if (std::exchange(has_filter, true)) return refuse("it gives filter twice");
        if (!take_text(value, request.filter)) return refuse("filter is not a valid string");
      } else if (name == "keys" || name == "key") {
        if (std::exchange(has_keys, true)) return refuse("it gives keys or key twice");
        request.single = name == "key";
        taken = take_keys(value, request.single);
      } else if (name == "create") {
        taken = take_settings(value, request.create);
      } else {
        return refuse(fmt::format("unknown field {}", http::excerpt(name)));
      }
      if (!taken) return taken;
    }
    if (!has_filter) return refuse("it has no field filter");
    if (!has_keys) return refuse("it has no field keys or key");
    if (batch_.keys.size() > limits::request_keys) return fail(too_many_keys());
    request.keys = static_cast<std::uint32_t>(batch_.keys.size()) - request.first_key;
    requests_.push_back(request);
    return {};
  }

  std::vector<ParsedRequests::Request>& requests_;
};

}  // namespace

struct JsonRequests::Parser : ondemand::parser {};

JsonRequests::JsonRequests() : parser_(std::make_unique<Parser>()) {}

JsonRequests::~JsonRequests() = default;

Result<void> JsonRequests::read(std::string_view body, ParsedRequests& parsed) {
  // Enough for most bodies, and no more memory than the body has.
  parsed.all.keys.reserve(std::min(body.size() / sizeof(std::string_view), limits::request_keys));
  if (read_compact_requests(body, parsed)) return {};
  auto outcome = RequestsParser{without_byte_order_mark(body), parsed}.read(*parser_);
  if (body.size() > large_body_bytes) parser_ = std::make_unique<Parser>();
  return outcome;
}

}  // namespace bloomery::api
