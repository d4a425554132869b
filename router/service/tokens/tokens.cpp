#include "router/service/tokens/tokens.hpp"

#include <openssl/rand.h>
#include <openssl/sha.h>

#include <array>
#include <charconv>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/quote.hpp"
#include "common/net/secret.hpp"
#include "common/wire/codec.hpp"

namespace bloomery {
namespace {

// Those in use are read again often enough that a failover of their shard holds no request up.
constexpr Duration tokens_reread_after = 250ms;
constexpr Duration tokens_trusted_for = 1900ms;

// A secret is this, then in hex the token's id and 192 random bits.
constexpr std::string_view secret_start = "blm_";
constexpr std::size_t secret_words = 4;
constexpr std::size_t word_digits = 16;

std::optional<std::uint64_t> id_in_secret(std::string_view secret) {
  if (!secret.starts_with(secret_start) || secret.size() != secret_start.size() + secret_words * word_digits)
    return std::nullopt;
  std::uint64_t id = 0;
  const char* const first = secret.data() + secret_start.size();
  const bool is_hex = std::from_chars(first, first + word_digits, id, 16).ptr == first + word_digits;
  return is_hex ? std::optional{id} : std::nullopt;
}

std::string digest_of_secret(std::string_view secret) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

Tokens::Made make_token(const TokenSettings& settings, UnixTime now) {
  std::array<std::uint64_t, secret_words> words{};
  const int filled = RAND_bytes(reinterpret_cast<unsigned char*>(words.data()), sizeof words);
  INVARIANT(filled == 1);
  std::string secret{secret_start};
  for (const std::uint64_t word : words) secret += fmt::format("{:016x}", word);
  return {{settings, words.front(), digest_of_secret(secret), now}, secret};
}

Error unreadable_tokens(const Error& cause) {
  return make_error(cause.code, "the tokens cannot be read: {}", cause.message);
}

}  // namespace

Error no_such_token(const std::string& name) {
  return make_error(ErrorCode::not_found, "there is no token {}", quote(name));
}

std::optional<Access> Tokens::known(std::string_view secret) {
  if (!id_in_secret(secret)) return Access{};
  if (!records_.was_true_within(tokens_trusted_for)) return std::nullopt;
  records_.refresh_if_older(tokens_reread_after);
  Access access = match(secret);
  // It may have been made a moment ago.
  if (access.is_nobody()) return std::nullopt;
  if (access.quota() != nullptr && !access.quota()->was_measured()) return std::nullopt;
  return access;
}

void Tokens::find(std::string secret, const Done<Access>& done) {
  records_.refresh(shards_.context(Access::full()),
                   [this, secret = std::move(secret), done](const Result<void>& fresh) {
                     if (!fresh) return done(fail(unreadable_tokens(fresh.error())));
                     const Access access = match(secret);
                     if (access.quota() == nullptr) return done(access);
                     quotas_.when_measured(*access.quota(), [access, done] { done(access); });
                   });
}

Access Tokens::match(std::string_view secret) {
  decode();
  const std::optional<std::uint64_t> id = id_in_secret(secret);
  const auto found = id ? by_id_.find(*id) : by_id_.end();
  if (found == by_id_.end()) return {};
  Entry& entry = found->second;
  if (entry.secret.empty() && matches_secret(digest_of_secret(secret), entry.digest)) entry.secret = secret;
  return matches_secret(secret, entry.secret) ? entry.access : Access{};
}

void Tokens::decode() {
  const response::Records& kept = records_.kept();
  if (std::exchange(decoded_version_, kept.version) == kept.version) return;
  std::map<std::uint64_t, Entry> by_id;
  for (const auto& [name, record] : kept.values) {
    const std::optional<Token> token = codec::decode<Token>(record);
    if (!token) continue;
    const TokenSettings& settings = token->settings;
    Grant grant{name, token->id, disjoint_prefixes(settings.prefixes)};
    if (settings.max_bytes) grant.quota = quotas_.open(record, grant.prefixes, *settings.max_bytes);
    by_id[token->id] = {{std::make_shared<const Grant>(std::move(grant)), settings.can}, token->digest};
  }
  by_id_ = std::move(by_id);
}

void Tokens::list(const RequestContext& context, const Done<ByName>& done) {
  records_.refresh(context, [this, done](const Result<void>& fresh) {
    if (!fresh) return done(fail(unreadable_tokens(fresh.error())));
    ByName all;
    for (const auto& [name, record] : records_.kept().values)
      all[name] = codec::decode<Token>(record).value_or(Token{});
    done(std::move(all));
  });
}

void Tokens::create(const std::string& name, const TokenSettings& settings, const RequestContext& context,
                    const Done<Made>& done) {
  const Made made = make_token(settings, shards_.clock().unix_time());
  const auto on_written = [name, made, done](const Result<bool>& written) {
    if (failed_with(written, ErrorCode::precondition_failed)) {
      return done(
          fail(ErrorCode::token_exists,
               "the token {} exists, and its secret cannot be shown again; change it, or revoke it first",
               quote(name)));
    }
    if (failed_with(written, ErrorCode::too_large))
      return done(fail(ErrorCode::too_large, "too many tokens: {}", written.error().message));
    written ? done(made) : done(fail(written.error()));
  };
  records_.write(name, codec::encode(made.token), context, on_written, "");
}

void Tokens::change(const std::string& name, const Change& change, const RequestContext& context,
                    const Done<Token>& done) {
  records_.refresh(context, [=, this](const Result<void>& fresh) {
    if (!fresh) return done(fail(unreadable_tokens(fresh.error())));
    const auto record = records_.kept().values.find(name);
    std::optional<Token> token =
        record == records_.kept().values.end() ? std::nullopt : codec::decode<Token>(record->second);
    if (!token) return done(fail(no_such_token(name)));
    Result<TokenSettings> settings = change(token->settings);
    if (!settings) return done(fail(settings.error()));
    token->settings = *std::move(settings);
    // So that it brings back none that was revoked meanwhile.
    const auto on_written = [=, this, changed = *token](const Result<bool>& written) {
      if (failed_with(written, ErrorCode::precondition_failed))
        return this->change(name, change, context, done);
      done(written.map([&changed](bool /*existed*/) { return changed; }));
    };
    records_.write(name, codec::encode(*token), context, on_written, record->second);
  });
}

void Tokens::revoke(const std::string& name, const RequestContext& context, const Done<void>& done) {
  records_.write(name, std::nullopt, context, [name, done](const Result<bool>& existed) {
    if (!existed) return done(fail(existed.error()));
    *existed ? done({}) : done(fail(no_such_token(name)));
  });
}

}  // namespace bloomery
