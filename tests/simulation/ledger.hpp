#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/router/service/requests.hpp"

namespace bloomery::sim {

// What clients were told about one filter, from its first create to its drop. Throws a Violation when an
// answer contradicts an earlier one.
class Ledger {
 public:
  enum class Stage : std::uint8_t { creating, live, dropping, dropped, succeeded };

  // Some keys, and what was known of them when the request began.
  struct Batch {
    Stage stage = Stage::creating;
    std::vector<std::size_t> keys;
    std::vector<bool> known_present;
    std::vector<filter::Answer> settled;  // by any attempt at this add
    std::vector<std::string> texts;
    std::vector<std::string_view> views;
  };

  Ledger(std::string name, std::uint32_t number) : name_(std::move(name)), number_(number) {}

  Stage stage = Stage::creating;
  std::optional<Descriptor> descriptor;  // from when it is live
  bool may_return = false;               // a create may still be on its way, and take effect after the drop

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::size_t keys() const { return keys_.size(); }
  [[nodiscard]] std::size_t new_key();
  [[nodiscard]] std::string text_of(std::size_t key) const;

  void begin(Batch& batch, std::vector<std::size_t> keys) const;
  void begin_add(const Batch& batch);
  void on_added(Batch& batch, const KeyResult& result);
  void on_checked(const Batch& batch, const Result<std::vector<filter::Answer>>& result);

  // For a request that began at `began`, and was served unless there is an `error`.
  void on_outcome(Stage began, const Error* error) const;

  // A key whose adds were all settled has exactly one winner.
  void check_winners() const;

 private:
  struct Key {
    std::uint32_t adds = 0;
    std::uint32_t settled_adds = 0;
    std::uint32_t winners = 0;
    bool present = false;
  };

  // Whether another filter of this name may have given an answer.
  [[nodiscard]] bool ambiguous() const {
    return stage == Stage::succeeded || (stage > Stage::live && may_return);
  }

  std::string name_;
  std::uint32_t number_;
  std::vector<Key> keys_;
};

}  // namespace bloomery::sim
