#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "router/access/audit.hpp"
#include "router/resp/transaction.hpp"
#include "router/resp/words.hpp"
#include "router/resp/writer.hpp"
#include "router/service/router.hpp"
#include "router/service/tokens/authenticator.hpp"

namespace bloomery::resp {

// What a connection remembers from one command to the next.
struct Client {
  std::int64_t id = 0;
  Access access;
  std::string token;  // that gave it, and is looked at again for later commands
  Transaction transaction;
  std::string name;
  std::string library;
  std::string library_version;
  std::string last_transfer;  // of a dump or a load, which has one line in the audit log
  bool leaving = false;       // no further command is run
};

// What a command works with. It is over when its handler has returned, every callback made by then() has run,
// and nothing is left to do afterwards. By then it has written exactly one reply.
struct Call {
  Router& router;
  Authenticator& authenticator;
  Client client;
  std::function<void()> resume;
  Words words;
  Writer out;

  std::size_t awaited = 0;
  std::function<void()> afterwards;  // runs once nothing is awaited

  // Makes a callback for the router.
  template <class Step>
  [[nodiscard]] auto then(Step step) {
    ++awaited;
    return [this, step = std::move(step)](auto result) {
      step(std::move(result));
      if (--awaited == 0) resume();
    };
  }

  [[nodiscard]] RequestContext context() const { return router.context(client.access); }
  [[nodiscard]] AuditLine audit(std::string_view action, std::string_view filter) const {
    return AuditLine{client.access, action}.add("name", filter);
  }
  [[nodiscard]] std::string name(std::size_t word = 1) const { return std::string{words[word]}; }
};

}  // namespace bloomery::resp
