#pragma once

#include <array>
#include <memory>
#include <string>

#include "common/net/http/connection.hpp"
#include "common/net/http/request_reader.hpp"

namespace bloomery::http {

// Sends the responses of the connection that owns it, one at a time, whole or piece by piece.
class ResponseWriter {
 public:
  class Listener {
   public:
    // One of these follows each write, unless the response is cut.
    virtual void on_written() = 0;
    virtual void on_write_failed() = 0;

   protected:
    ~Listener() = default;
  };

  // `work` is released once the response needs nothing more from its handler.
  ResponseWriter(Connection& connection, Listener& listener, MemoryReservation& work)
      : connection_(connection), listener_(listener), work_(work) {}
  ResponseWriter(const ResponseWriter&) = delete;
  ResponseWriter& operator=(const ResponseWriter&) = delete;
  ~ResponseWriter();

  void write_continue();  // the interim "100 Continue"
  void write(Response&& response, const Framing& framing);

  // Ends the response and the connection, so that the client can tell.
  void cut();

  // The time that this lasts is the handler's, and not the client's.
  [[nodiscard]] bool awaits_piece() const { return awaits_piece_; }

 private:
  void ask_for_piece();
  void on_piece(Result<std::string> piece);
  void send();
  void on_sent(Stream::Failure failure, std::size_t bytes);
  void end_stream();
  void reset();

  Connection& connection_;
  Listener& listener_;
  MemoryReservation& work_;
  std::string head_;
  std::string body_;
  std::array<boost::asio::const_buffer, 2> unsent_;
  std::unique_ptr<decltype(Response::more)> source_;
  bool interim_ = false;
  bool chunked_ = false;
  bool awaits_piece_ = false;
};

}  // namespace bloomery::http
