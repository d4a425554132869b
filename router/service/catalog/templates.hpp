#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "router/service/catalog/settings.hpp"
#include "router/service/record_cache.hpp"

namespace bloomery {

// The settings with which an add makes a filter under a prefix. It is stored format: add at the end.
struct Template {
  Settings settings;   // not `like` another's
  std::string stated;  // the same as a JSON object, with only what the user gave
};

struct TemplateSet {
  using ByPrefix = std::map<std::string, Template, std::less<>>;

  ByPrefix all;
  std::uint64_t version = 0;  // differs after any change

  // The one with the longest prefix of `name`, or null.
  [[nodiscard]] const ByPrefix::value_type* match(std::string_view name) const;
};

class Templates {
 public:
  explicit Templates(ShardCalls& shards) : records_(shards, RecordKind::filter_template) {}

  // They were so at some moment after this call. The pointer is good until the callback returns.
  void read(const RequestContext& context, Done<const TemplateSet*> done);

  // At once, and about a second old if it is called that often. Never for making a filter.
  [[nodiscard]] const TemplateSet& recent();

  // Both give whether the prefix had a template.
  void put(const std::string& prefix, const Template& wanted, const RequestContext& context,
           const Done<bool>& done);
  void erase(const std::string& prefix, const RequestContext& context, const Done<bool>& done) {
    records_.write(prefix, std::nullopt, context, done);
  }

 private:
  [[nodiscard]] Result<void> decode();

  RecordCache records_;
  TemplateSet set_;
};

}  // namespace bloomery
