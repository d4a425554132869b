#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <string>
#include <tl/expected.hpp>
#include <utility>

namespace bloomery {

// The numbers travel between processes: add at the end.
enum class ErrorCode : std::uint8_t {
  invalid_request,
  unauthorized,
  forbidden,
  filter_not_found,
  not_found,
  method_not_allowed,
  filter_exists,
  filter_full,
  incompatible,
  precondition_failed,
  too_large,
  overloaded,
  unavailable,
  out_of_memory,
  out_of_disk,
  rebuilding,
  filling,
  would_shrink,
  over_quota,
  token_exists,
};

struct Error {
  ErrorCode code = ErrorCode::unavailable;
  std::string message;  // one line for a person: the cause, and what to do about it
};

template <class T>
using Result = tl::expected<T, Error>;

template <class T>
[[nodiscard]] bool failed_with(const Result<T>& result, ErrorCode code) {
  return !result && result.error().code == code;
}

// Called exactly once, possibly before the function that was given it returns.
template <class T>
using Done = std::function<void(Result<T>)>;

template <class... Args>
[[nodiscard]] Error make_error(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  return Error{code, fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
[[nodiscard]] tl::unexpected<Error> fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected<Error>{make_error(code, format, std::forward<Args>(args)...)};
}

[[nodiscard]] inline tl::unexpected<Error> fail(Error error) {
  return tl::unexpected<Error>{std::move(error)};
}

}  // namespace bloomery
