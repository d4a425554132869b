#pragma once

#include <memory>
#include <string>

#include "common/net/http/connection.hpp"
#include "common/net/http/request_reader.hpp"

namespace bloomery::http {

// Sends the responses of the connection that owns it, one at a time, whole or piece by piece.
class ResponseWriter {
 public:
  // Follows each write, unless the response is cut.
  using OnWritten = std::function<void(Channel::Failure)>;

  // `work` is released once the response needs nothing more from its handler.
  ResponseWriter(Connection& connection, MemoryReservation& work, OnWritten on_written)
      : connection_(connection), work_(work), on_written_(std::move(on_written)) {}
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
  void on_writable(Channel::Failure failure, std::size_t bytes);
  void on_sent(Channel::Failure failure, std::size_t bytes);
  void end_stream();

  Connection& connection_;
  MemoryReservation& work_;
  OnWritten on_written_;
  std::string head_;
  std::string body_;
  std::size_t sent_ = 0;  // of the two
  std::unique_ptr<decltype(Response::more)> source_;
  bool interim_ = false;
  bool chunked_ = false;
  bool awaits_piece_ = false;
};

}  // namespace bloomery::http
