#pragma once

#include <list>

#include "router/http/call.hpp"
#include "router/http/keys/key_reader.hpp"
#include "router/http/keys/leases.hpp"
#include "router/service/keys/key_meters.hpp"

namespace bloomery::api {

// What a row of the route table says of an operation on keys.
struct KeyRoute {
  const KeyOperationInfo* operation = nullptr;
  bool may_create = false;  // the body may hold settings for a missing filter
  LeaseUse lease = LeaseUse::none;
  bool takes_hashes = false;
};

// Serves every KeyRoute of one loop: a GET has one key in its query, and a POST a batch in its body.
class KeyHandler {
 public:
  [[nodiscard]] Started start(const KeyRoute& route, Call& call);

 private:
  // Kept here, a request leaves its callback small enough to need no allocation.
  struct Pending {
    const KeyRoute* route = nullptr;
    KeyReader::Batch batch;  // null for hashes
    http::Reply reply;
    LeaseId lease = 0;
    RetryId resumable;  // of an add of hashes
  };

  [[nodiscard]] Started start_hashed(const KeyRoute& route, Call& call);
  [[nodiscard]] Result<KeyReader::Batch> read_keys(const KeyRoute& route, Call& call);

  template <class Reply>
  [[nodiscard]] Started run(const KeyRoute& route, Call& call, KeyReader::Batch batch, Lease lease);

  // The callback keeps the keys alive until it is called.
  template <class Reply>
  [[nodiscard]] std::function<void(Reply)> await(Pending pending);
  void respond(std::list<Pending>::iterator pending, const auto& result);

  KeyReader reader_;
  KeyMeters meters_;
  std::list<Pending> pending_;
  std::list<Pending> spare_;
};

}  // namespace bloomery::api
