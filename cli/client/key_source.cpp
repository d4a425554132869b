#include "cli/client/key_source.hpp"

#include <algorithm>

#include "cli/client/progress.hpp"
#include "common/base/limits.hpp"
#include "common/base/quote.hpp"

namespace bloomery {
namespace {

// A pipe gives 64 KiB at most, and each block costs a sync.
constexpr std::size_t full_block_bytes = 192 * limits::kib;

KeyLines lines_for(const KeyCommand& command) {
  return {limits::key_bytes * (command.encoding ? 2 : 1),
          command.streams ? KeyLines::Content::records : KeyLines::Content::keys};
}

Result<void> decode_one(api::KeyEncoding encoding, std::string_view key) {
  api::ParsedKeys one;
  one.single = true;
  one.keys = {key};
  return api::decode_keys(encoding, one).and_then([&]() -> Result<void> {
    if (one.keys.front().size() <= limits::key_bytes) return {};
    return fail(ErrorCode::invalid_request, "key has over {} bytes", limits::key_bytes);
  });
}

}  // namespace

KeySource::KeySource(const KeyCommand& command)
    : command_(command),
      encoding_(api::parse_key_encoding(command.encoding).value_or(api::KeyEncoding::none)),
      lines_(lines_for(command)) {}

Result<void> KeySource::open(const std::filesystem::path& list) {
  return InputFile::open(list).map([&](InputFile file) {
    open(std::move(file), list == "-" ? "stdin" : fmt::format("{}", quote(list.string())));
  });
}

void KeySource::open(InputFile file, std::string name) {
  file_ = std::move(file);
  name_ = std::move(name);
}

Result<std::uint64_t> KeySource::look_ahead() {
  std::uint64_t keys = 0;
  if (!size()) return keys;
  for (Progress progress{"reading ahead", size()}; !ended(); progress.advance_to(bytes_read_)) {
    const Result<KeyBlock> block = next();
    if (!block) return fail(block.error().code, "{}. Nothing was changed", block.error().message);
    keys += block->keys.size();
  }
  lines_ = lines_for(command_);
  ended_ = false;
  return file_->step_back(std::exchange(bytes_read_, 0)).map([&] { return keys; });
}

Result<KeyBlock> KeySource::next() {
  if (fault_) return fail(*fault_);
  Result<KeyBlock> block = file_ ? lines() : operands();
  if (block) decode(*block);
  // Operands are taken all or none.
  if (fault_ && !file_) return fail(*fault_);
  return block;
}

const std::vector<std::string_view>& KeySource::decoded(const KeyBlock& block) const {
  return encoding_ == api::KeyEncoding::none ? block.keys : decoded_.keys;
}

KeyBlock KeySource::operands() {
  KeyBlock block;
  for (const std::string& key : command_.keys) block.text.insert(block.text.end(), key.begin(), key.end());
  const char* start = block.text.data();
  for (const std::string& key : command_.keys) {
    block.keys.emplace_back(start, key.size());
    start += key.size();
  }
  ended_ = true;
  return block;
}

Result<KeyBlock> KeySource::lines() {
  const Result<std::string_view> bytes = file_->read(full_block_bytes);
  if (!bytes) return fail(bytes.error());
  bytes_read_ += bytes->size();
  ended_ = bytes->empty();
  if (!ended_) within_a_line_ = bytes->back() != '\n';
  KeyBlock block = lines_.read(*bytes);
  if (const std::optional<Error>& fault = lines_.fault()) fault_ = in_list(*fault);
  return block;
}

void KeySource::decode(KeyBlock& block) {
  if (encoding_ == api::KeyEncoding::none) return;
  const auto decode_all = [&] {
    decoded_.keys = block.keys;
    return api::decode_keys(encoding_, decoded_).has_value();
  };
  const auto fits = [](std::string_view key) { return key.size() <= limits::key_bytes; };
  if (decode_all() && std::ranges::all_of(decoded_.keys, fits)) return;

  const auto bad =
      std::ranges::find_if(block.keys, [this](std::string_view key) { return !decode_one(encoding_, key); });
  const Error cause = decode_one(encoding_, *bad).error();
  fault_ = file_ ? in_list(make_error(cause.code, "line {}: {}", block.line_of(*bad), cause.message)) : cause;
  block.keys.erase(bad, block.keys.end());
  decode_all();
}

Error KeySource::in_list(const Error& error) const {
  return make_error(error.code, "{}, {}", name_, error.message);
}

}  // namespace bloomery
