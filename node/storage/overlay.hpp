#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "node/storage/database.hpp"

namespace bloomery::node {

// Shows a database with changes that are only in memory. What they replace or erase is never read.
class Overlay : public Database {
 public:
  // With no base, it is empty at first.
  explicit Overlay(Database* base = nullptr) : base_(base) {}

  [[nodiscard]] Stored<void> write(const Batch& batch) override;
  [[nodiscard]] Stored<void> sync() override { return {}; }
  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() override;

  // Makes the same changes in another database, in one write.
  [[nodiscard]] Stored<void> write_to(Database& target) const;

 private:
  struct Changes {
    std::map<std::string, std::shared_ptr<const std::string>, std::less<>> values;
    std::map<std::string, std::string, std::less<>> hidden;  // ranges of the base, which do not touch

    void hide(std::string first, std::string end);
  };
  class View;

  Database* base_;
  mutable std::mutex mutex_;
  std::shared_ptr<Changes> changes_ = std::make_shared<Changes>();
};

}  // namespace bloomery::node
