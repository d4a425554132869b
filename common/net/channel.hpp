#pragma once

#include <sys/uio.h>

#include <boost/asio/error.hpp>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "common/net/acceptor.hpp"
#include "common/net/event_loop.hpp"
#include "common/net/tls.hpp"

namespace bloomery {

// A TCP connection, plain or with TLS, whose reads and writes its loop makes together with those of all
// others. One read and one write may wait at a time. A handler runs later, never inside the call that gave
// it.
//
// The first read or write shakes hands. Whoever reads and writes at once calls handshake() before.
class Channel {
 public:
  using Failure = boost::system::error_code;

  // A method to call with (Failure, bytes). Its object must keep the channel alive.
  class Handler {
   public:
    template <auto Method, class Object>
    static Handler of(std::shared_ptr<Object> object) {
      Handler handler;
      handler.object_ = std::move(object);
      handler.call_ = [](void* self, Failure failure, std::size_t bytes) {
        (static_cast<Object*>(self)->*Method)(failure, bytes);
      };
      return handler;
    }

    explicit operator bool() const { return object_ != nullptr; }
    void operator()(Failure failure, std::size_t bytes) const { call_(object_.get(), failure, bytes); }

   private:
    std::shared_ptr<void> object_;
    void (*call_)(void*, Failure, std::size_t) = nullptr;
  };

  // Plain if `tls` is empty. A dialler names the host that the certificate must be for. It is not open if the
  // loop could not take it, and its first read or write then fails.
  Channel(EventLoop& loop, Socket socket, const TlsContext& tls, const std::string& host = {});
  ~Channel() { drop(); }
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] const TlsSession* tls() const { return tls_.get(); }  // null if it is plain
  void set_option(int level, int name, int value) const;

  // It counts as a read. Without TLS it succeeds.
  void handshake(Handler handler);

  // Gives some bytes, or a failure: asio::error::eof at the end of input.
  void read(std::span<char> space, Handler handler);

  // Tries once, at the end of this turn of the loop or else when the socket has room again, and may write
  // nothing. The next write, of any kind, must start with all the bytes that the last one left.
  void write(std::string_view bytes, Handler handler);
  void when_writable(Handler handler) { write({}, std::move(handler)); }

  // Never blocks: it fails with asio::error::would_block.
  std::size_t write_now(std::span<const iovec> pieces, Failure& failure);

  // True if bytes have arrived that no read has taken.
  [[nodiscard]] bool has_input() const;

  // Goes on without TLS, to tell a client that is_plain_http() what it did wrong.
  void drop_tls();

  void shutdown_send();
  void cancel();  // what waits fails with asio::error::operation_aborted
  void close();

  // Closes it so that the other side cannot take that for the end of a message, and frees what the kernel
  // holds.
  void reset();

 private:
  friend class Poller;

  // The read, or the write.
  struct Operation {
    Handler handler;
    std::span<char> bytes;
    bool ready = true;  // the socket may allow it
    bool due = false;   // the poller will try it
    bool cancelled = false;
  };

  void drop();

  Poller& poller_;
  int descriptor_;
  bool input_ends_ = false;  // a short read then does not mean that the next would have to wait
  Operation reading_;
  Operation writing_;
  std::unique_ptr<TlsSession> tls_;
};

}  // namespace bloomery
