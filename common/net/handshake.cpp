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

Handshake::Handshake(Side side, ClusterId cluster, NodeId node, std::string secret, std::string binding)
    : side_(side),
      cluster_(cluster),
      node_(node),
      secret_(std::move(secret)),
      transcript_(codec::with_length(binding)) {}

std::string Handshake::open(ProtocolVersion version) {
  version_ = version;
  const std::string challenge = secret_.empty() ? "" : new_challenge();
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
  if (secret_.empty()) return {.accepted = true};
  if (!std::exchange(challenged_, true)) {
    transcript_ += codec::with_length(frame);
    return {.reply = encode_hello({.proof = proof_by(Side::dialler)}, version_)};
  }
  if (matches_secret(hello.proof, proof_by(Side::listener))) return {.accepted = true};
  return {.failure = "it could not prove that it has the --cluster-secret"};
}

Handshake::Step Handshake::as_listener(const Hello& hello, std::string_view frame) {
  version_ = version_of_hello(frame);
  if (std::exchange(challenged_, true)) {
    if (matches_secret(hello.proof, proof_by(Side::dialler))) return admit(asked_);
    return refuse_dialler("the caller's --cluster-secret differs from this node's");
  }
  if (secret_.empty()) {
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
  const std::string proof = secret_.empty() ? "" : proof_by(Side::listener);
  return {.reply = encode_hello({.cluster = cluster_, .node = node_, .proof = proof}, version_),
          .accepted = true};
}

std::string Handshake::proof_by(Side prover) const {
  const std::string message = codec::raw(prover) + transcript_;
  Bytes32 proof{};
  const unsigned char* result =
      HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()),
           reinterpret_cast<const unsigned char*>(message.data()), message.size(), proof.data(), nullptr);
  INVARIANT(result != nullptr);
  return {proof.begin(), proof.end()};
}

}  // namespace bloomery
