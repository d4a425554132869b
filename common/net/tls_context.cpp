#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <mutex>
#include <utility>
#include <vector>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "common/base/quote.hpp"
#include "common/net/secret.hpp"
#include "common/net/tls.hpp"

namespace bloomery {
namespace {

using Certificate = std::shared_ptr<X509>;

constexpr std::size_t pem_file_bytes = 2 * limits::mib;

tl::unexpected<Error> unusable(const std::filesystem::path& file, std::string_view cause) {
  ERR_clear_error();
  return fail(ErrorCode::invalid_request, "cannot use {}: {}", quote(file.string()), cause);
}

std::string_view last_reason() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return reason != nullptr ? reason : "OpenSSL refuses it";
}

std::shared_ptr<BIO> reader_of(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

// OpenSSL would ask at the terminal.
int no_passphrase(char* /*passphrase*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

Result<std::vector<Certificate>> read_certificates(const std::filesystem::path& file) {
  const Result<std::string> text = read_small_file(file, pem_file_bytes);
  if (!text) return fail(text.error());
  const auto reader = reader_of(*text);
  std::vector<Certificate> found;
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, no_passphrase, nullptr)) {
    found.emplace_back(next, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return unusable(file, fmt::format("certificate {} in it is damaged", found.size() + 1));
  }
  if (found.empty()) return unusable(file, "it holds no certificate in PEM form (BEGIN CERTIFICATE)");
  ERR_clear_error();
  return found;
}

Result<void> present(SSL_CTX* context, const TlsIdentity& identity) {
  const auto chain = read_certificates(identity.cert);
  if (!chain) return fail(chain.error());
  X509* own = chain->front().get();
  if (X509_cmp_current_time(X509_get0_notAfter(own)) < 0) {
    return unusable(identity.cert, "the certificate has expired");
  }
  if (SSL_CTX_use_certificate(context, own) != 1) return unusable(identity.cert, last_reason());
  for (const Certificate& issuer : std::span{*chain}.subspan(1)) {
    if (SSL_CTX_add1_chain_cert(context, issuer.get()) != 1) return unusable(identity.cert, last_reason());
  }

  const Result<std::string> text = read_small_file(identity.key, pem_file_bytes);
  if (!text) return fail(text.error());
  const std::shared_ptr<EVP_PKEY> key{
      PEM_read_bio_PrivateKey(reader_of(*text).get(), nullptr, no_passphrase, nullptr), EVP_PKEY_free};
  if (!key) {
    return unusable(identity.key, text->find("ENCRYPTED") != std::string::npos
                                      ? "the key has a passphrase; remove it with `openssl pkey`"
                                      : "it holds no private key in PEM form (BEGIN PRIVATE KEY)");
  }
  if (X509_check_private_key(own, key.get()) != 1) {
    return unusable(identity.key, fmt::format("it is not the key of {}", quote(identity.cert.string())));
  }
  if (SSL_CTX_use_PrivateKey(context, key.get()) != 1) return unusable(identity.key, last_reason());
  return {};
}

Result<void> trust(SSL_CTX* context, const std::filesystem::path& authorities) {
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (authorities.empty()) {
    SSL_CTX_set_default_verify_paths(context);
    return {};
  }
  // Whatever the file names is trusted, be it a root or not.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  return read_certificates(authorities).map([context](const std::vector<Certificate>& trusted) {
    for (const Certificate& one : trusted) X509_STORE_add_cert(SSL_CTX_get_cert_store(context), one.get());
  });
}

std::shared_ptr<SSL_CTX> new_context(const SSL_METHOD* method) {
  SSL_CTX* context = SSL_CTX_new(method);
  INVARIANT(context != nullptr);
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(context, 1);
  // Connections are long-lived, so resuming would save little and hold memory.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  return {context, SSL_CTX_free};
}

}  // namespace

struct TlsContext::Shared {
  std::mutex mutex;
  std::shared_ptr<SSL_CTX> context;
};

TlsContext::TlsContext(std::shared_ptr<SSL_CTX> context) : shared_(std::make_shared<Shared>()) {
  shared_->context = std::move(context);
}

Result<TlsContext> TlsContext::server(const TlsIdentity& identity) {
  const auto context = new_context(TLS_server_method());
  return present(context.get(), identity).map([&context] { return TlsContext{context}; });
}

Result<TlsContext> TlsContext::client(const std::filesystem::path& authorities, const TlsIdentity& identity) {
  const auto context = new_context(TLS_client_method());
  Result<void> outcome = trust(context.get(), authorities);
  if (outcome && !identity.cert.empty()) outcome = present(context.get(), identity);
  return outcome.map([&context] { return TlsContext{context}; });
}

std::shared_ptr<SSL_CTX> TlsContext::current() const {
  const std::scoped_lock lock{shared_->mutex};
  return shared_->context;
}

// A session holds on to the context that it began with.
Result<void> TlsContext::replace(const TlsContext& fresh) const {
  INVARIANT(shared_ && fresh.shared_);
  std::shared_ptr<SSL_CTX> context = fresh.current();
  const X509* own = SSL_CTX_get0_certificate(context.get());
  if (own != nullptr && X509_cmp_current_time(X509_get0_notBefore(own)) > 0)
    return fail(ErrorCode::invalid_request, "the certificate is not valid yet");
  const std::scoped_lock lock{shared_->mutex};
  shared_->context.swap(context);
  return {};
}

}  // namespace bloomery
