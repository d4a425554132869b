// The main function of a fuzz target that is built without libFuzzer. Every run tries the same inputs.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace {

constexpr int mutations = 3000;

std::vector<std::string> read_corpus(const std::filesystem::path& folder) {
  std::vector<std::string> corpus;
  for (const auto& entry : std::filesystem::directory_iterator{folder}) {
    std::ifstream file{entry.path(), std::ios::binary};
    corpus.emplace_back(std::istreambuf_iterator<char>{file}, std::istreambuf_iterator<char>{});
  }
  std::ranges::sort(corpus);
  return corpus;
}

void mutate(std::string& input, const std::string& donor, std::mt19937_64& random) {
  const std::size_t at = random() % (input.size() + 1);
  const std::size_t length = 1 + (random() % 8);
  constexpr std::array edges{'\x00', '\x01', '\x7f', '\x80', '\xff'};
  switch (random() % 5) {
    case 0:
      input.replace(at, 1, 1, static_cast<char>(random()));
      break;
    case 1:
      input.replace(at, length, length, edges[random() % edges.size()]);
      break;
    case 2:
      input.erase(at, length);
      break;
    case 3:
      input.insert(at, donor, random() % (donor.size() + 1), length);
      break;
    default:
      input.resize(at);
  }
}

void feed(const std::string& input) {
  // Exactly as large as the input, so that AddressSanitizer sees a read past its end.
  const std::vector<std::uint8_t> bytes(input.begin(), input.end());
  constexpr std::uint8_t nothing = 0;
  LLVMFuzzerTestOneInput(bytes.empty() ? &nothing : bytes.data(), bytes.size());
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> corpus = argc == 2 ? read_corpus(argv[1]) : std::vector<std::string>{};
  if (corpus.empty()) {
    std::fputs("give one folder that holds at least one input\n", stderr);
    return 1;
  }
  feed("");
  for (const std::string& input : corpus) feed(input);

  std::mt19937_64 random{1};
  for (int round = 0; round < mutations; ++round) {
    std::string input = corpus[random() % corpus.size()];
    for (auto edits = 1 + (random() % 4); edits > 0; --edits) {
      mutate(input, corpus[random() % corpus.size()], random);
    }
    feed(input);
  }
}
