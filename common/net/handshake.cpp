#include "common/net/handshake.hpp"

#include <fmt/format.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <array>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/quote.hpp"
#include "common/net/secret.hpp"
#include "common/wire/codec.hpp"

namespace bloomery {
namespace {

using Bytes32 = std::array<unsigned char, 32>;

std::string new_challenge() {
  Bytes32 bytes{};
  const int result = RAND_bytes(bytes.data(), bytes.size());
  INVARIANT(result == 1);
  return {bytes.begin(), bytes.end()};
}

Handshake::Step refuse_dialler(const std::string& cause) {
  return {.reply = encode_hello({.refusal = cause}), .failure = cause};
}

}  // namespace

Handshake::Handshake(Side side, ClusterId cluster, NodeId node, std::vector<std::string> secrets,
                     std::string binding)
    : side_(side),
      cluster_(cluster),
      node_(node),
      secrets_(std::move(secrets)),
      transcript_(codec::with_length(binding)) {}

std::string Handshake::open(ProtocolVersion version) {
  version_ = version;
  if (version_ == 1 && secrets_.size() > 1) secrets_.resize(1);
  const std::string challenge = secrets_.empty() ? "" : new_challenge();
  std::string frame = encode_hello({.cluster = cluster_, .node = node_, .challenge = challenge}, version_);
  transcript_ += codec::with_length(frame);
  return frame;
}

Handshake::Step Handshake::on_frame(std::string_view frame) {
  const Result<Hello> hello = decode_hello(frame);
  if (side_ == Side::listener)
    return hello ? as_listener(*hello, frame) : refuse_dialler(hello.error().message);
  return hello ? as_dialler(*hello, frame) : Step{.failure = hello.error().message};
}

Handshake::Step Handshake::as_dialler(const Hello& hello, std::string_view frame) {
  if (!hello.refusal.empty()) return {.failure = "refused: " + quote(hello.refusal)};
  if (secrets_.empty()) return {.accepted = true};
  if (!std::exchange(challenged_, true)) {
    transcript_ += codec::with_length(frame);
    return {.reply = encode_hello({.proof = proofs_by(Side::dialler)}, version_)};
  }
  if (keep_proved(Side::listener, hello.proof)) return {.accepted = true};
  return {.failure = "it could not prove that it has the --cluster-secret"};
}

Handshake::Step Handshake::as_listener(const Hello& hello, std::string_view frame) {
  version_ = version_of_hello(frame);
  if (std::exchange(challenged_, true)) {
    if (keep_proved(Side::dialler, hello.proof)) return admit(asked_);
    return refuse_dialler("the caller's --cluster-secret differs from this node's");
  }
  if (secrets_.empty()) {
    return hello.challenge.empty()
               ? admit(hello)
               : refuse_dialler("the caller has a --cluster-secret, and this node has none");
  }
  if (hello.challenge.empty())
    return refuse_dialler("this node has a --cluster-secret, and the caller has none");
  asked_ = hello;
  std::string reply = encode_hello({.challenge = new_challenge()}, version_);
  transcript_ += codec::with_length(frame);
  transcript_ += codec::with_length(reply);
  return {.reply = std::move(reply)};
}

Handshake::Step Handshake::admit(const Hello& asked) const {
  if (cluster_ == 0) return refuse_dialler("this node has not joined a cluster yet");
  if (asked.cluster != cluster_) {
    return refuse_dialler(
        fmt::format("this node is of cluster {:016x}, not {:016x}", cluster_, asked.cluster));
  }
  if (asked.node != 0 && asked.node != node_) {
    return refuse_dialler(fmt::format("this is node {:016x}, not {:016x}", node_, asked.node));
  }
  return {.reply = encode_hello({.cluster = cluster_, .node = node_, .proof = proofs_by(Side::listener)},
                                version_),
          .accepted = true};
}

// False, and then it changes nothing, if no value is proved.
bool Handshake::keep_proved(Side prover, std::string_view proofs) {
  constexpr std::size_t proof_bytes = sizeof(Bytes32);
  if (proofs.size() % proof_bytes != 0 || proofs.size() > secret_values * proof_bytes) return false;
  std::vector<std::string> proved;
  for (const std::string& secret : secrets_) {
    const std::string expected = proof_by(prover, secret);
    bool found = false;
    for (std::size_t at = 0; at < proofs.size(); at += proof_bytes)
      found = matches_secret(proofs.substr(at, proof_bytes), expected) || found;
    if (found) proved.push_back(secret);
  }
  if (proved.empty()) return false;
  secrets_ = std::move(proved);
  return true;
}

std::string Handshake::proofs_by(Side prover) const {
  std::string proofs;
  for (const std::string& secret : secrets_) proofs += proof_by(prover, secret);
  return proofs;
}

std::string Handshake::proof_by(Side prover, const std::string& secret) const {
  const std::string message = codec::raw(prover) + transcript_;
  Bytes32 proof{};
  const unsigned char* result =
      HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
           reinterpret_cast<const unsigned char*>(message.data()), message.size(), proof.data(), nullptr);
  INVARIANT(result != nullptr);
  return {proof.begin(), proof.end()};
}

}  // namespace bloomery
