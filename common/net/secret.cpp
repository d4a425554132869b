#include "common/net/secret.hpp"

#include <fmt/format.h>

#include <algorithm>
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

std::uint64_t Secret::version() const { return empty() ? 0 : shared_->version.load(); }

void Secret::replace(std::vector<std::string> values) const {
  INVARIANT(!empty() && !values.empty());
  const std::scoped_lock lock{shared_->mutex};
  shared_->values = std::move(values);
  ++shared_->version;
}

Result<std::string> parse_secret(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto refuse = [](std::string_view cause) { return fail(ErrorCode::invalid_request, "{}", cause); };
  if (text.starts_with(utf16le_mark) || text.starts_with(utf16be_mark) ||
      text.find('\0') != std::string::npos) {
    return refuse("it is UTF-16 or binary; save it as UTF-8 text");
  }
  text = without_byte_order_mark(text);
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return refuse("it is empty");
  text = text.substr(first, text.find_last_not_of(blanks) + 1 - first);
  if (std::ranges::any_of(text, [](unsigned char byte) { return std::iscntrl(byte) != 0; })) {
    return refuse("it has several lines or a control character; give one line of text");
  }
  if (text.size() > secret_bytes) return refuse(fmt::format("it is longer than {} bytes", secret_bytes));
  return std::string{text};
}

Result<std::string> read_secret_file(const std::filesystem::path& file) {
  Result<std::string> text = read_small_file(file, 4 * secret_bytes);
  if (!text) return text;
  return parse_secret(*text).map_error([&file](const Error& error) {
    return make_error(error.code, "cannot use {}: {}", quote(file.string()), error.message);
  });
}

Result<std::string> read_small_file(const std::filesystem::path& file, std::size_t most_bytes) {
  const auto refuse = [&file](const std::string& cause) {
    return fail(ErrorCode::invalid_request, "cannot read {}: {}", quote(file.string()), cause);
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> input{std::fopen(file.c_str(), "rbe"), std::fclose};
  if (!input) return refuse(std::generic_category().message(errno));
  std::string text(most_bytes + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), input.get()));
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
