#include "tests/system/serve/history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "tests/support/wait.hpp"

namespace bloomery::test {
namespace {

std::string reply_of(std::string_view field, std::string values) {
  values.pop_back();
  return fmt::format(R"({{"{}":[{}]}})", field, values);
}

const char* listed(bool answer) { return answer ? "true," : "false,"; }

}  // namespace

std::uint64_t described(HttpClient& http, std::string_view filter, std::string_view field) {
  const HttpReply reply = http.get(fmt::format("/v1/filters/{}", filter));
  const std::string label = fmt::format(R"("{}":)", field);
  const std::size_t at = reply.body.find(label);
  if (at == std::string::npos) throw std::runtime_error{fmt::format("no {} in {}", label, reply.body)};
  return std::stoull(reply.body.substr(at + label.size()));
}

History::History(const Daemon& front, std::string type, int partitions, std::uint64_t seed)
    : http_(front.client()), name_(std::move(type)), counts_(name_ == "counting"), random_(seed) {
  const HttpReply reply = http_.put(
      "/v1/filters/" + name_,
      fmt::format(R"({{"type":"{}","capacity":1000,"partitions":{},"seed":{}}})", name_, partitions, seed));
  if (reply.status != 201) throw std::runtime_error{"cannot create the filter: " + reply.body};
}

void History::drift_to(std::size_t keys) {
  const bool shrinks = keys < distinct_;
  while (shrinks ? distinct_ > keys : distinct_ < keys) {
    write(shrinks, some_keys(/*large=*/true, /*held=*/shrinks));
    write(!shrinks, some_keys(/*large=*/false, /*held=*/random_() % 2 == 0));
    read(some_keys(/*large=*/false, /*held=*/random_() % 2 == 0));
  }
}

void History::drift_to(std::size_t keys, const std::function<void()>& fault) {
  const std::size_t soon = writes_ + 4;
  auto drifting = std::async(std::launch::async, [&] { drift_to(keys); });
  if (wait_until([&] { return writes_ >= soon || drifting.wait_for(0s) == std::future_status::ready; }))
    fault();
  drifting.get();
}

void History::verify() {
  Keys keys(universe);
  std::iota(keys.begin(), keys.end(), 0);
  read(keys);
  if (const std::uint64_t count = described(http_, name_, "count"); count != model_.size()) {
    throw std::runtime_error{fmt::format("{} has a count of {}, not {}", name_, count, model_.size())};
  }
}

// Most are `held` or not as asked, as far as there are such keys. A few come twice.
History::Keys History::some_keys(bool large, bool held) {
  const std::size_t wanted = 1 + random_() % (large ? 3000 : 40);
  const std::uint64_t first = random_();
  Keys keys{static_cast<std::uint32_t>(first % universe)};
  for (std::uint32_t step = 1; step < universe && keys.size() < wanted; ++step) {
    const std::uint32_t key = (keys.front() + step) % universe;
    if (model_.contains(key) != held && random_() % 50 != 0) continue;
    keys.insert(keys.end(), random_() % 20 == 0 ? 2 : 1, key);
  }
  return keys;
}

void History::write(bool removes, const Keys& keys) {
  std::string answers;
  for (const std::uint32_t key : keys) {
    const auto found = model_.find(key);
    const bool held = found != model_.end();
    answers += listed(held == removes);
    if (removes && held) model_.erase(found);
    if (!removes && (counts_ || !held)) model_.insert(key);
    distinct_ = distinct_ + (model_.contains(key) ? 1 : 0) - (held ? 1 : 0);
  }
  const std::string reply = reply_of(removes ? "removed" : "added", std::move(answers));
  const Headers once{{"Idempotency-Key", std::to_string(++writes_)}};
  for (int sends = random_() % 8 == 0 ? 2 : 1; sends > 0; --sends) {
    expect(removes ? "remove" : "add", keys, reply, once);
  }
}

void History::read(const Keys& keys) {
  std::string present;
  std::string counts;
  for (const std::uint32_t key : keys) {
    present += listed(model_.contains(key));
    counts += std::to_string(model_.count(key)) + ',';
  }
  expect("check", keys, reply_of("present", std::move(present)));
  if (counts_) expect("count", keys, reply_of("counts", std::move(counts)));
}

void History::expect(std::string_view verb, const Keys& keys, const std::string& reply,
                     const Headers& headers) {
  std::string body = R"({"keys":[)";
  for (const std::uint32_t key : keys) body += std::to_string(key) + ',';
  body.back() = ']';
  body += '}';
  HttpReply got;
  const auto answered = [&] {
    got = http_.post(fmt::format("/v1/filters/{}/{}", name_, verb), body, headers);
    return got.status != 0 && got.status != 429 && got.status != 503;
  };
  if (wait_until(answered) && got.body == reply) return;
  const auto place = std::count(reply.begin(), std::ranges::mismatch(reply, got.body).in1, ',');
  throw std::runtime_error{fmt::format(
      "after {} writes, the {} of key {} in {} differs from the model: {} {:.300}", writes_.load(), verb,
      keys.at(static_cast<std::size_t>(place)), name_, got.status, got.body)};
}

}  // namespace bloomery::test
