#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/client/files.hpp"
#include "cli/client/keys/key_lines.hpp"
#include "cli/flags/client_options.hpp"
#include "router/http/keys/key_encoding.hpp"

namespace bloomery {

// The keys of a command, a block at a time: its operands, or else the lines of its list.
class KeySource {
 public:
  explicit KeySource(const KeyCommand& command);

  Result<void> open() { return command_.keys.empty() ? open(command_.list) : Result<void>{}; }

  // In place of the command's own list. Errors call it `name`.
  Result<void> open(const std::filesystem::path& list);
  void open(InputFile file, std::string name);

  // Reads a regular file to its end and back, so that a bad line is met before anything is changed. Of a pipe
  // it reads nothing. Gives the number of keys that it met.
  Result<std::uint64_t> look_ahead();

  // Waits for some input, and never for more, so the block may be empty. A bad line fails the call after the
  // one that gave the keys before it.
  Result<KeyBlock> next();

  // The bytes that the latest block's keys stand for.
  [[nodiscard]] const std::vector<std::string_view>& decoded(const KeyBlock& block) const;

  [[nodiscard]] bool would_wait(Duration patience = {}) const {
    return file_ && !ended_ && !fault_ && !file_->is_ready(patience);
  }
  [[nodiscard]] bool ended() const { return ended_ && !fault_; }
  [[nodiscard]] std::optional<std::uint64_t> size() const { return file_ ? file_->size() : std::nullopt; }
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }
  [[nodiscard]] bool is_within_a_line() const { return within_a_line_; }
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  [[nodiscard]] KeyBlock operands();
  Result<KeyBlock> lines();
  void decode(KeyBlock& block);
  [[nodiscard]] Error in_list(const Error& error) const;

  const KeyCommand& command_;
  api::KeyEncoding encoding_;
  std::optional<InputFile> file_;
  std::string name_;
  KeyLines lines_;
  api::ParsedKeys decoded_;
  std::uint64_t bytes_read_ = 0;
  bool within_a_line_ = false;
  bool ended_ = false;
  std::optional<Error> fault_;
};

}  // namespace bloomery
