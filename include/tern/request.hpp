// How an operation is started, and how its end is reported.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>

#include <tern/operations.hpp>

namespace tern {

namespace lcore {
class Requests;
}

/// A function and its context. It owns neither, and the function must not throw.
template <class Argument>
struct FunctionRef {
  using Function = void (*)(void* context, Argument argument);

  FunctionRef() = default;
  FunctionRef(Function to_call, void* its_context = nullptr)
      : function(to_call), context(its_context) {}

  /// Refers to `callable`, which must stay where it is for as long as it can be called.
  template <std::invocable<Argument> Callable>
    requires(!std::is_function_v<Callable>)
  FunctionRef(Callable& callable)
      : function(
            [](void* object, Argument argument) { (*static_cast<Callable*>(object))(argument); }),
        context(const_cast<void*>(static_cast<const void*>(std::addressof(callable)))) {}

  explicit operator bool() const { return function != nullptr; }

  Function function = nullptr;
  void* context = nullptr;
};

/// Runs inside the worker's poll(), wait() or close(), never inside another callback or handler.
/// It may start operations.
using Callback = FunctionRef<const Completion&>;

/// Follows one operation at a time, to test, wait for or cancel. It lives wherever the caller puts
/// it, or comes from Worker::new_request. It belongs to the worker's thread.
class Request {
 public:
  Request() = default;
  /// An operation that is still running goes on, and still needs its buffers.
  ~Request() { detach(); }
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  [[nodiscard]] bool pending() const noexcept { return link_ != nullptr; }
  /// Valid once an operation was accepted and is no longer pending.
  [[nodiscard]] const Completion& result() const noexcept { return result_; }

 private:
  friend class lcore::Requests;

  void detach() {
    if (link_ != nullptr) {
      *link_ = nullptr;
      link_ = nullptr;
    }
  }

  Completion result_{.status = Status::invalid_request};
  /// The worker's pointer to this request.
  Request** link_ = nullptr;
  std::uint64_t id_ = 0;
};

/// What a send's success is to mean.
enum class Level : std::uint8_t {
  /// The buffers may be used again. Up to kMaxInject contiguous bytes, with the header, are copied
  /// and complete immediately; a later failure shows in the next flush.
  reusable,
  /// The peer's stack holds the message; for a put, the bytes are in the peer's memory.
  delivered,
  /// Tagged sends only: a receive has taken the message.
  matched,
};

struct Options {
  /// Returned in the completion.
  std::uint64_t user = 0;
  /// With either of these, or both, the completion goes there and not to poll()'s queue.
  Request* request = nullptr;
  Callback callback{};
  /// After this long the operation ends with `timed_out`.
  std::chrono::nanoseconds timeout = std::chrono::nanoseconds::max();
  /// Tagged sends and active messages: a value for the receiver, apart from the bytes.
  std::optional<std::uint64_t> immediate_data{};
  Level level = Level::delivered;
  /// Tagged sends, active messages and calls: it may overtake earlier ones that were lost.
  bool unordered = false;
  /// Always report through the request, callback or queue, even if it is done at once.
  bool never_immediate = false;
};

/// The result of starting an operation.
struct [[nodiscard]] Started {
  /// `ok` if the operation was accepted. Otherwise nothing was done, and nothing will follow.
  Status status = Status::ok;
  /// Set if it has already ended, well or badly. No callback runs and nothing is queued; a request,
  /// if one was given, holds the same result.
  std::optional<Completion> immediate{};
};

}  // namespace tern
