#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cli/client/router_client.hpp"

namespace bloomery {

// Makes one call at a time, and repeats it while the router is unavailable. A write carries an
// Idempotency-Key, so it counts once and keeps its first answers. An address at which no router has answered
// yet is not waited for.
class Caller {
 public:
  enum class Effect : std::uint8_t { reads, writes };

  explicit Caller(const ClientOptions& options) : options_(options), client_(options) {}

  // With a connection of its own.
  [[nodiscard]] Caller sibling() const;

  struct Pin {
    std::string name;
    std::string id;
    std::string lineage;  // empty from a router that has no rebuilds
  };

  // From now on its calls, and those of new siblings, reach only this filter and those that rebuilds make of
  // it.
  void pin(Pin filter) { pin_ = std::move(filter); }

  // `method` is a literal.
  void begin(Effect effect, std::string_view method, std::string target, std::string body = {});
  // A write of hashes, which reach no other filter than the one that they were made for.
  void begin_hashed(std::string target, const std::string& filter_id, std::string hashes);

  // A success in which `judge` finds an error is taken for that error.
  using Judge = std::function<std::optional<Error>(const std::string& body)>;
  Result<std::string> finish(const Judge& judge = {});

  Result<std::string> get(std::string target);
  Result<std::string> write(std::string_view method, std::string target, std::string body = {});

  // After a failure: the body of each refusal that the call got, oldest first. They may hold answers.
  [[nodiscard]] const std::vector<std::string>& refusals() const { return refusals_; }

  // Whether an attempt of the call ended with its outcome unknown.
  [[nodiscard]] bool was_unavailable() const { return was_unavailable_; }

 private:
  void start(Effect effect, RouterRequest request, std::string body);
  Result<void> send();
  [[nodiscard]] bool pin_successor();

  const ClientOptions& options_;
  RouterClient client_;
  bool router_known_ = false;
  Pin pin_;
  RouterRequest request_;
  std::string body_;
  bool follows_rebuilds_ = false;
  bool was_unavailable_ = false;
  Instant begun_;
  Result<void> sent_;
  std::vector<std::string> refusals_;
};

}  // namespace bloomery
