#include "cli/migrate/redis/reply_reader.hpp"

#include <hiredis/hiredis.h>

#include <utility>

#include "common/base/invariant.hpp"

namespace bloomery::migrate {

const Reply& Reply::operator[](std::size_t at) const {
  static const Reply nil;
  return at < items.size() ? items[at] : nil;
}

// hiredis's own would allocate whatever an array's length says.
struct ReplyReader::Builder {
  static Reply* place(const redisReadTask* task, Reply value) {
    Reply& reply = task->parent == nullptr ? static_cast<ReplyReader*>(task->privdata)->reply_
                                           : static_cast<Reply*>(task->parent->obj)->items.emplace_back();
    reply = std::move(value);
    return &reply;
  }

  static redisReplyObjectFunctions* functions() {
    using Kind = Reply::Kind;
    static redisReplyObjectFunctions table{
        .createString = [](const redisReadTask* task, char* bytes, std::size_t size) -> void* {
          return place(task, {task->type == REDIS_REPLY_ERROR ? Kind::error : Kind::text, {bytes, size}});
        },
        // The type of `count` depends on the version.
        .createArray = [](const redisReadTask* task, auto count) -> void* {
          std::size_t& items = static_cast<ReplyReader*>(task->privdata)->items_;
          items += static_cast<std::size_t>(count);
          return items > most_items ? nullptr : place(task, {Kind::array});
        },
        .createInteger = [](const redisReadTask* task, long long number) -> void* {
          return place(task, {.kind = Kind::number, .number = number});
        },
        .createNil = [](const redisReadTask* task) -> void* { return place(task, {}); }};
    return &table;
  }
};

ReplyReader::ReplyReader() : parser_(redisReaderCreateWithFunctions(Builder::functions()), redisReaderFree) {
  INVARIANT(parser_ != nullptr);
  parser_->privdata = this;
  parser_->maxbuf = 0;  // so that it keeps its buffer between the chunks of a dump
}

Result<std::optional<Reply>> ReplyReader::read(std::string_view bytes, std::size_t most_bytes) {
  void* whole = nullptr;
  const bool parsed = redisReaderFeed(parser_.get(), bytes.data(), bytes.size()) == REDIS_OK &&
                      redisReaderGetReply(parser_.get(), &whole) == REDIS_OK;
  bytes_ += bytes.size();
  if (items_ > most_items || (whole == nullptr && bytes_ > most_bytes))
    return fail(ErrorCode::too_large, "a reply is too long");
  if (!parsed) return fail(ErrorCode::incompatible, "it does not answer as Redis does");
  if (whole == nullptr) return std::nullopt;
  items_ = bytes_ = 0;
  return std::exchange(reply_, {});
}

}  // namespace bloomery::migrate
