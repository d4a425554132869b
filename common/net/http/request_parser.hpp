#pragma once

#include <boost/beast/http/basic_parser.hpp>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "common/net/http/message.hpp"

// For request_reader.cpp only: Beast is slow to compile.
namespace bloomery::http {

// The words of a request's head. They are copied, since the input buffer moves as the body grows.
class Head {
 public:
  void clear() {
    text_.clear();
    ends_.clear();
  }

  // The method and the target, then each field's name and value.
  void append(std::string_view first, std::string_view second) {
    ends_.push_back(text_.append(first).size());
    ends_.push_back(text_.append(second).size());
  }

  [[nodiscard]] std::size_t fields() const { return ends_.size() / 2 - 1; }

  // Valid until the next call of any kind.
  [[nodiscard]] Request as_request() {
    headers_.clear();
    for (std::size_t name = 2; name < ends_.size(); name += 2)
      headers_.push_back({word(name), word(name + 1)});
    return {.method = word(0), .target = word(1), .headers = headers_};
  }

 private:
  [[nodiscard]] std::string_view word(std::size_t index) const {
    const std::size_t start = index == 0 ? 0 : ends_[index - 1];
    return std::string_view{text_}.substr(start, ends_[index] - start);
  }

  std::string text_;
  std::vector<std::size_t> ends_;
  std::vector<Header> headers_;
};

// Beast's parser, for one request. It allocates nothing, and joins the chunks of a body where they lie.
class RequestParser final : public boost::beast::http::basic_parser<true> {
 public:
  RequestParser(Head& head, std::size_t most_fields) : head_(head), most_fields_(most_fields) {}

  [[nodiscard]] bool is_http_1_0() const { return is_http_1_0_; }
  [[nodiscard]] std::size_t joined_bytes() const { return joined_bytes_; }

  // Where the chunks of the next put() are joined: at or before its input.
  void join_at(char* body) { body_ = body; }
  void forget_joined() { joined_bytes_ = 0; }

 private:
  using Text = boost::beast::string_view;
  using Failure = boost::beast::error_code;

  void on_request_impl(boost::beast::http::verb /*verb*/, Text method, Text target, int version,
                       Failure& /*failure*/) override {
    head_.append(method, target);
    is_http_1_0_ = version == 10;
  }

  void on_field_impl(boost::beast::http::field /*field*/, Text name, Text value, Failure& failure) override {
    if (is_header_done()) return;  // a trailer
    head_.append(name, value);
    if (head_.fields() > most_fields_) failure = boost::beast::http::error::header_limit;
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text piece, Failure& /*failure*/) override {
    std::memmove(body_ + joined_bytes_, piece.data(), piece.size());
    joined_bytes_ += piece.size();
    return piece.size();
  }

  std::size_t on_body_impl(Text body, Failure& /*failure*/) override { return body.size(); }
  void on_response_impl(int /*status*/, Text /*reason*/, int /*version*/, Failure& /*failure*/) override {}
  void on_header_impl(Failure& /*failure*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, Failure& /*failure*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Failure& /*failure*/) override {}
  void on_finish_impl(Failure& /*failure*/) override {}

  Head& head_;
  std::size_t most_fields_;
  bool is_http_1_0_ = false;
  char* body_ = nullptr;
  std::size_t joined_bytes_ = 0;
};

}  // namespace bloomery::http
