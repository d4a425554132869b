#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "router/service/record_cache.hpp"
#include "router/service/tokens/quota.hpp"

namespace bloomery {

// These two are stored format: add at the end.
struct TokenSettings {
  Rights can = Rights::none;
  std::vector<std::string> prefixes;  // none: every name
  std::optional<std::uint64_t> max_bytes;
};

struct Token {
  TokenSettings settings;
  std::uint64_t id = 0;  // its secret begins with it, so it is none
  std::string digest;    // the SHA-256 of its secret
  UnixTime created_at;
};

// The tokens that are made at run time. The cluster keeps them, and this is one loop's copy, which it
// trusts for under 2 s. So a router that cannot read them again refuses them, and never keeps a revoked one.
class Tokens {
 public:
  using ByName = std::map<std::string, Token>;

  Tokens(ShardCalls& shards, Quotas& quotas)
      : shards_(shards), quotas_(quotas), records_(shards, RecordKind::token) {}

  // Nobody for a wrong secret. Empty if only find() can tell.
  [[nodiscard]] std::optional<Access> known(std::string_view secret);
  void find(std::string secret, const Done<Access>& done);

  // They were so at some moment after this call.
  void list(const RequestContext& context, const Done<ByName>& done);

  struct Made {
    Token token;
    std::string secret;
  };
  // Fails with token_exists.
  void create(const std::string& name, const TokenSettings& settings, const RequestContext& context,
              const Done<Made>& done);

  // These fail with not_found. A change keeps the secret.
  using Change = std::function<Result<TokenSettings>(TokenSettings)>;
  void change(const std::string& name, const Change& change, const RequestContext& context,
              const Done<Token>& done);
  void revoke(const std::string& name, const RequestContext& context, const Done<void>& done);

 private:
  struct Entry {
    Access access;
    std::string digest;
    std::string secret;  // once a client has shown it, which spares the digest of every request
  };

  [[nodiscard]] Access match(std::string_view secret);
  void decode();

  ShardCalls& shards_;
  Quotas& quotas_;
  RecordCache records_;
  std::uint64_t decoded_version_ = 0;
  std::map<std::uint64_t, Entry> by_id_;
};

[[nodiscard]] Error no_such_token(const std::string& name);

}  // namespace bloomery
