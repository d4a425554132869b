#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "common/base/error.hpp"
#include "common/net/http/buffer.hpp"

namespace bloomery::resp {

// The commands between MULTI and EXEC, kept as the bytes that they came in.
class Transaction {
 public:
  explicit Transaction(http::Budget& budget) : budget_(budget) {}

  [[nodiscard]] bool is_open() const { return open_; }
  [[nodiscard]] bool is_spoiled() const { return spoiled_; }
  [[nodiscard]] bool holds_memory() const { return queue_ != nullptr; }

  void begin();
  [[nodiscard]] Result<void> queue(std::string_view command);
  void spoil();  // if it is open, EXEC will refuse it
  void discard();

  // Makes the commands due, and returns how many they are.
  [[nodiscard]] std::size_t commit();

  // What has yet to be run. The bytes stay until the next begin() or release().
  std::string_view due;

  // Frees the commands that have been run.
  void release();

 private:
  http::Budget& budget_;
  std::unique_ptr<http::Buffer> queue_;
  std::size_t bytes_ = 0;
  std::size_t commands_ = 0;
  bool open_ = false;
  bool spoiled_ = false;
};

}  // namespace bloomery::resp
