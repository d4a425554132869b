// A target either has a route and a valid name, or gets an error that can be sent. Read as a list of
// entity tags, the same bytes match no filter that they do not name.

#include <cstdint>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "router/http/conditions.hpp"
#include "router/http/front.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace bloomery;
  const http::Target target = http::split_target({reinterpret_cast<const char*>(data), size});
  const http::Header header{"If-Match", {reinterpret_cast<const char*>(data), size}};
  const Descriptor filter{.id = 0x1234567890123456};
  if (!api::Conditions::of({"PUT", "/", {&header, 1}}).value().precondition().refusal("f", &filter)) {
    INVARIANT(header.value.find('*') != std::string::npos ||
              header.value.find("1234567890123456") != std::string::npos);
  }
  const std::string allowed = api::allowed_methods(target.path);
  for (const char* method : {"GET", "POST", "PUT", "DELETE"}) {
    const api::Route* route = api::find_route(method, target.path);
    INVARIANT((route != nullptr) == (allowed.find(method) != std::string::npos));
    if (route == nullptr) continue;

    const auto arguments = api::read_arguments(*route, target);
    if (!arguments) {
      const unsigned status = http::error_response(arguments.error()).status;
      INVARIANT(status == 400 || (status == 404 && route->path.find("{id}") != std::string_view::npos));
    } else if (route->path.find('{') != std::string_view::npos) {
      const std::string& name = arguments->name;
      INVARIANT(!name.empty() && name.size() <= limits::name_bytes);
      INVARIANT(name.find_first_of("\r\n\0", 0, 3) == std::string::npos);
    }
  }
  return 0;
}
