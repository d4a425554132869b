#include "common/net/secret.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <mutex>
#include <system_error>

#include "common/base/byte_order_mark.hpp"
#include "common/base/invariant.hpp"
#include "common/base/quote.hpp"

namespace bloomery {
namespace {

tl::unexpected<Error> bad_secret(std::string_view cause) {
  return fail(ErrorCode::invalid_request, "{}", cause);
}

}  // namespace

struct Secret::Shared {
  std::mutex mutex;
  std::vector<std::string> values;
  std::atomic<std::uint64_t> version = 0;
};

Secret::Secret(std::vector<std::string> values) : shared_(std::make_shared<Shared>()) {
  replace(std::move(values));
}

std::vector<std::string> Secret::values() const {
  if (empty()) return {};
  const std::scoped_lock lock{shared_->mutex};
  return shared_->values;
}

bool Secret::matches(std::string_view offered) const {
  return std::ranges::count_if(values(),
                               [offered](const auto& one) { return matches_secret(offered, one); }) > 0;
}

std::uint64_t Secret::version() const { return empty() ? 0 : shared_->version.load(); }

void Secret::replace(std::vector<std::string> values) const {
  INVARIANT(!empty() && !values.empty());
  const std::scoped_lock lock{shared_->mutex};
  shared_->values = std::move(values);
  ++shared_->version;
}

Result<std::string> parse_secret(std::string_view text) {
  return parse_secrets(text).and_then([](const std::vector<std::string>& lines) -> Result<std::string> {
    if (lines.size() > 1) return bad_secret("it has several lines; give one line of text");
    return lines.front();
  });
}

Result<std::vector<std::string>> parse_secrets(std::string_view text) {
  constexpr std::string_view blanks = " \t";
  if (text.starts_with(utf16le_mark) || text.starts_with(utf16be_mark) ||
      text.find('\0') != std::string::npos) {
    return bad_secret("it is UTF-16 or binary; save it as UTF-8 text");
  }
  std::vector<std::string> values;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find_first_of("\r\n"), text.size());
    // Files that were joined have a mark each.
    std::string_view line = without_byte_order_mark(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
    const std::size_t first = line.find_first_not_of(blanks);
    if (first == std::string_view::npos) continue;
    line = line.substr(first, line.find_last_not_of(blanks) + 1 - first);
    if (std::ranges::any_of(line, [](unsigned char byte) { return std::iscntrl(byte) != 0; }))
      return bad_secret("it has a control character; give plain text");
    if (line.size() > secret_bytes)
      return bad_secret(fmt::format("it is longer than {} bytes", secret_bytes));
    if (std::ranges::find(values, line) == values.end()) values.emplace_back(line);
    if (values.size() > secret_values) return bad_secret(fmt::format("it has over {} lines", secret_values));
  }
  if (values.empty()) return bad_secret("it is empty");
  return values;
}

Result<std::vector<std::string>> read_secrets(const std::filesystem::path& file) {
  const Result<std::string> text = read_small_file(file, 2 * secret_values * secret_bytes);
  if (!text) return fail(text.error());
  return parse_secrets(*text).map_error([&file](const Error& error) {
    return make_error(error.code, "cannot use {}: {}", quote(file.string()), error.message);
  });
}

Result<std::string> read_secret_file(const std::filesystem::path& file) {
  return read_secrets(file).map([](const std::vector<std::string>& values) { return values.front(); });
}

Result<std::string> read_small_file(const std::filesystem::path& file, std::size_t most_bytes) {
  const auto refuse = [&file](const std::string& cause) {
    return fail(ErrorCode::invalid_request, "cannot read {}: {}", quote(file.string()), cause);
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> input{std::fopen(file.c_str(), "rbe"), std::fclose};
  if (!input) return refuse(std::generic_category().message(errno));
  std::string text;
  std::array<char, BUFSIZ> piece{};
  for (std::size_t bytes = piece.size(); bytes == piece.size() && text.size() <= most_bytes;) {
    bytes = std::fread(piece.data(), 1, piece.size(), input.get());
    text.append(piece.data(), bytes);
  }
  if (std::ferror(input.get()) != 0) return refuse(std::generic_category().message(errno));
  if (text.size() > most_bytes) return refuse(fmt::format("it is longer than {} bytes", most_bytes));
  return text;
}

// CRYPTO_memcmp needs equal lengths, and testing for that would tell the secret's.
bool matches_secret(std::string_view offered, std::string_view secret) {
  if (secret.empty()) return false;
  volatile std::size_t difference = offered.size() ^ secret.size();
  for (std::size_t i = 0, j = 0; i < offered.size(); ++i) {
    difference = difference | static_cast<unsigned char>(offered[i] ^ secret[j]);
    j += static_cast<std::size_t>(j + 1 < secret.size());
  }
  return difference == 0;
}

}  // namespace bloomery
