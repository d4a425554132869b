#include "cli/process/credential_files.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "cli/flags/security_flags.hpp"
#include "common/base/limits.hpp"
#include "common/base/quote.hpp"

namespace bloomery {
namespace {

// Opening a pipe could wait for ever.
bool can_be_reread(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(file, ignored);
}

// Empty for one that cannot be read; loading it tells why.
std::vector<std::string> texts_of(const std::vector<std::filesystem::path>& files) {
  std::vector<std::string> texts;
  texts.reserve(files.size());
  for (const std::filesystem::path& file : files)
    texts.push_back(can_be_reread(file) ? read_small_file(file, 2 * limits::mib).value_or("") : "");
  return texts;
}

Result<void> reload_secret(const Secret& secret, const std::filesystem::path& file) {
  return read_secrets(file).map(
      [&secret](std::vector<std::string> values) { secret.replace(std::move(values)); });
}

// It is held to what the other token is about to be, so that a value can move from one file to the other.
Result<void> reload_token(const Secret& token, const std::filesystem::path& file, const Secret& other,
                          const std::filesystem::path& other_file) {
  const std::vector<std::string> others =
      can_be_reread(other_file) ? read_secrets(other_file).value_or(other.values()) : other.values();
  return read_secrets(file).and_then([&](const std::vector<std::string>& values) {
    return check_tokens(values, others).map([&] { token.replace(values); });
  });
}

Result<void> reload_tls(const TlsContext& context, const Result<TlsContext>& fresh) {
  return fresh.and_then([&context](const TlsContext& made) { return context.replace(made); });
}

}  // namespace

CredentialFiles::CredentialFiles(const Security& security) {
  watch("--token-file", {security.token_file}, [security] {
    return reload_token(security.token, security.token_file, security.read_token, security.read_token_file);
  });
  watch("--read-token-file", {security.read_token_file}, [security] {
    return reload_token(security.read_token, security.read_token_file, security.token, security.token_file);
  });
  watch("--cluster-secret-file", {security.cluster_secret_file},
        std::bind_front(reload_secret, security.peers.secret, security.cluster_secret_file));
  watch("--etcd-password-file", {security.etcd_password_file},
        std::bind_front(reload_secret, security.etcd.password, security.etcd_password_file));
  watch("--tls-cert", {security.identity.cert, security.identity.key}, [security] {
    return reload_tls(security.peers.listening_tls, TlsContext::server(security.identity));
  });
  watch("--tls-ca", {security.authorities}, [security] {
    return reload_tls(security.peers.dialling_tls, TlsContext::client(security.authorities));
  });
  watch("--etcd-ca and --etcd-cert",
        {security.etcd_authorities, security.etcd_identity.cert, security.etcd_identity.key}, [security] {
          return reload_tls(security.etcd.tls,
                            TlsContext::client(security.etcd_authorities, security.etcd_identity));
        });
}

void CredentialFiles::watch(std::string flag, Files files, std::function<Result<void>()> load) {
  std::erase(files, std::filesystem::path{});
  if (files.empty() || !std::ranges::all_of(files, can_be_reread)) return;
  const Texts texts = texts_of(files);
  credentials_.push_back({std::move(flag), std::move(files), std::move(load), texts, texts});
}

void CredentialFiles::poll() {
  for (Credential& credential : credentials_) {
    const Texts earlier = std::exchange(credential.seen, texts_of(credential.files));
    if (earlier == credential.seen) take(credential);
  }
}

void CredentialFiles::reload() {
  bool changed = false;
  for (Credential& credential : credentials_) {
    credential.seen = texts_of(credential.files);
    changed = changed || credential.seen != credential.used;
    credential.problem.clear();  // whoever asks is told again
    take(credential);
  }
  if (!changed) spdlog::info("no credential's file has changed");
}

void CredentialFiles::take(Credential& credential) {
  const bool changed = credential.seen != credential.used;
  if (!changed && credential.confirmed) return credential.problem.clear();

  const auto missing = std::ranges::find_if_not(credential.files, can_be_reread);
  const Result<void> loaded =
      missing == credential.files.end()
          ? credential.load()
          : fail(ErrorCode::invalid_request, "{} is missing, or is not a file", quote(missing->string()));
  if (loaded) {
    if (changed) spdlog::info("reloaded {}", credential.flag);
    credential.used = credential.seen;
    credential.confirmed = true;
    credential.problem.clear();
  } else if (std::exchange(credential.problem, loaded.error().message) != loaded.error().message) {
    spdlog::warn("keeping the old {}: {}", credential.flag, credential.problem);
  }
}

std::size_t CredentialFiles::unusable() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(credentials_, [](const Credential& one) { return !one.problem.empty(); }));
}

}  // namespace bloomery
