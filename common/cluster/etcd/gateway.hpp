#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/time.hpp"
#include "common/net/address.hpp"
#include "common/net/event_loop.hpp"
#include "common/net/secret.hpp"
#include "common/net/tls.hpp"

namespace bloomery::etcd {

inline tl::unexpected<Error> stopping() { return fail(ErrorCode::unavailable, "the process is stopping"); }

// HTTP to whichever of etcd's members answers. It keeps to one member until that one fails. Like everything
// else in this namespace, it belongs to one loop's thread.
class Gateway {
 public:
  struct Target {
    std::vector<Address> endpoints;
    TlsContext tls;
    std::string user;  // if there is one, it logs in, and again whenever its token has expired
    Secret password;   // its values are tried in turn
  };

  Gateway(EventLoop& loop, Target target);
  ~Gateway();
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;

  // Gives the body of a 200 reply. The request takes effect at most once, and after an error it still may.
  // With no body, it is a GET.
  void post(std::string_view path, std::string body, Duration timeout, Done<std::string> done);

  // Gives each line of an endless reply. There is one stream at a time, and one that is replaced or ended
  // calls nothing more.
  void stream(std::string_view path, std::string body, std::function<void(std::string_view)> on_line,
              std::function<void()> on_broken);
  void end_stream();

  void after(Duration delay, std::function<void()> task);

  // Fails every request, present and future.
  void close();

 private:
  struct Pool;
  class Exchange;
  std::unique_ptr<Pool> pool_;
};

}  // namespace bloomery::etcd
