#include "tests/simulation/ledger.hpp"

#include <utility>

#include "tests/simulation/world.hpp"

namespace bloomery::sim {

using filter::Answer;

std::size_t Ledger::new_key() {
  keys_.emplace_back();
  return keys_.size() - 1;
}

std::string Ledger::text_of(std::size_t key) const {
  return std::to_string(number_) + '-' + std::to_string(key);
}

void Ledger::begin(Batch& batch, std::vector<std::size_t> keys) const {
  batch.stage = stage;
  batch.keys = std::move(keys);
  batch.settled.assign(batch.keys.size(), Answer::unsettled);
  for (const std::size_t key : batch.keys) {
    batch.known_present.push_back(keys_[key].present);
    batch.texts.push_back(text_of(key));
  }
  batch.views.assign(batch.texts.begin(), batch.texts.end());
}

void Ledger::begin_add(const Batch& batch) {
  for (const std::size_t key : batch.keys) ++keys_[key].adds;
}

void Ledger::on_outcome(Stage began, const Error* error) const {
  if (error == nullptr) {
    require(began != Stage::dropped || stage != Stage::dropped || may_return,
            "filter {} was served after its drop was acknowledged", name_);
    return;
  }
  require(error->code != ErrorCode::invalid_request, "a good request was refused: {}", error->message);
  if (began != Stage::live || stage != Stage::live) return;
  require(error->code != ErrorCode::filter_not_found, "filter {} is not found, though it was created", name_);
  require(error->message.find("lacks its partitions") == std::string::npos, "{}", error->message);
}

void Ledger::on_added(Batch& batch, const KeyResult& result) {
  on_outcome(batch.stage, result.error ? &*result.error : nullptr);
  if (ambiguous()) return;
  for (std::size_t place = 0; place < result.answers.size(); ++place) {
    const Answer answer = result.answers[place];
    const std::string& text = batch.texts[place];
    if (answer == Answer::unsettled) {
      require(result.error.has_value(), "key {} is unsettled, with no error", text);
      continue;
    }
    const Answer first = std::exchange(batch.settled[place], answer);
    require(first == Answer::unsettled || first == answer, "a repeated add got another answer for key {}",
            text);
    if (first != Answer::unsettled) continue;
    Key& key = keys_[batch.keys[place]];
    ++key.settled_adds;
    key.present = true;
    if (answer == Answer::no) continue;
    require(!batch.known_present[place], "an acknowledged key is absent: {} was new to an add", text);
    require(++key.winners == 1, "key {} has two winners", text);
  }
}

void Ledger::on_checked(const Batch& batch, const Result<std::vector<Answer>>& result) {
  on_outcome(batch.stage, result ? nullptr : &result.error());
  if (!result || ambiguous()) return;
  for (std::size_t place = 0; place < batch.keys.size(); ++place) {
    Key& key = keys_[batch.keys[place]];
    if (result->at(place) == Answer::yes) {
      require(key.adds > 0, "key {} is present, though nobody added it", batch.texts[place]);
      key.present = true;
    } else {
      require(!batch.known_present[place], "an acknowledged key is absent: {}", batch.texts[place]);
    }
  }
}

void Ledger::check_winners() const {
  for (std::size_t index = 0; index < keys_.size(); ++index) {
    const Key& key = keys_[index];
    if (key.adds > 0 && key.settled_adds == key.adds && key.winners == 0) {
      throw Violation{fmt::format("key {} has no winner, though all its adds were settled", text_of(index))};
    }
  }
}

}  // namespace bloomery::sim
