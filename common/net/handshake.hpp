#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/net/hello.hpp"

namespace bloomery {

// One side of the exchange of hellos. With a secret each side sends a challenge, and then a proof that covers
// both. The dialler proves itself first, so whoever else connects gets nothing to test guesses against.
//
// While the secret rotates a side has several values, and proves each; one that both have is enough. Version
// 1 has room for one proof, so there a dialler proves only its first.
class Handshake {
 public:
  enum class Side : std::uint8_t { dialler, listener };

  // The exchange goes on while there is neither acceptance nor failure.
  struct Step {
    std::string reply;  // to send first, unless it is empty
    bool accepted = false;
    std::string failure;
  };

  // `cluster` and `node` are the listener's. Proofs also cover `binding`, so that whoever stands between two
  // TLS connections cannot pass them on.
  Handshake(Side side, ClusterId cluster, NodeId node, std::vector<std::string> secrets, std::string binding);

  // The dialler's first frame. The listener answers in the same version, if it speaks that.
  [[nodiscard]] std::string open(ProtocolVersion version = oldest_version);
  [[nodiscard]] Step on_frame(std::string_view frame);

  // Once it is accepted: the values that both sides have proved.
  [[nodiscard]] const std::vector<std::string>& secrets() const { return secrets_; }

 private:
  [[nodiscard]] Step as_dialler(const Hello& hello, std::string_view frame);
  [[nodiscard]] Step as_listener(const Hello& hello, std::string_view frame);
  [[nodiscard]] Step admit(const Hello& asked) const;
  [[nodiscard]] std::string proof_by(Side prover, const std::string& secret) const;
  [[nodiscard]] std::string proofs_by(Side prover) const;
  [[nodiscard]] bool keep_proved(Side prover, std::string_view proofs);

  Side side_;
  ClusterId cluster_;
  NodeId node_;
  std::vector<std::string> secrets_;
  std::string transcript_;  // the binding and the two hellos with challenges
  ProtocolVersion version_ = oldest_version;
  bool challenged_ = false;
  Hello asked_;
};

}  // namespace bloomery
