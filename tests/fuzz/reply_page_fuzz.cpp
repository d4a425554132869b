// The input is a byte that picks the kind of page, and the page.

#include <cstdint>

#include "common/base/invariant.hpp"
#include "node/shard/replies/reply_page.hpp"

using bloomery::node::ReplyPage;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const bool kept = data[0] % 2 == 1;
  const auto page = ReplyPage::parse(kept, {reinterpret_cast<const char*>(data) + 1, size - 1});
  if (!page) return 0;

  ReplyPage copy{kept};
  for (ReplyPage::Reader reader = page->read(); reader.next();) {
    copy.append(reader.key, reader.until, reader.reply);
    const auto found = copy.find(reader.key);
    INVARIANT(found && found->until == reader.until && found->reply == reader.reply);
    INVARIANT(reader.until <= page->bounds().until && (kept || page->bounds().spans(reader.key)));
  }
  INVARIANT(ReplyPage::parse(kept, copy.bytes()).has_value());
  return 0;
}
