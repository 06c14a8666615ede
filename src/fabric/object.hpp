// How C++ objects stand behind libfabric's handles and tables of functions.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <cstddef>
#include <mutex>
#include <string_view>
#include <type_traits>

#include <tern/status.hpp>

namespace tern::fabric {

/// Thrown to make a call return `-error`.
struct Refusal {
  int error;
};

inline void require(bool condition, int error = FI_EINVAL) {
  if (!condition) [[unlikely]] {
    throw Refusal{error};
  }
}

inline bool is_of_connection(Status status) {
  return (status >= Status::close_timed_out && status <= Status::protocol_error) ||
         status == Status::secret_mismatch;
}

int error_of(Status status);
/// To stderr: libfabric's log is off by default, and an MPI would show only a number.
void complain(std::string_view text) noexcept;
/// In a catch block: the negative result for what was thrown. Tern's own errors go to stderr.
int result_of_exception() noexcept;

/// Guards a domain and all that it has, unless the application promised to.
class Lock {
 public:
  explicit Lock(bool needed) : needed_(needed) {}

  void lock() {
    if (needed_) {
      mutex_.lock();
    }
  }
  void unlock() {
    if (needed_) {
      mutex_.unlock();
    }
  }

 private:
  bool needed_;
  std::mutex mutex_;
};

template <class Result, class... Args>
using Function = Result (*)(Args...);

/// Fits any place in a table.
struct Unsupported {
  template <class Result, class... Args>
  constexpr operator Function<Result, Args...>() const {
    return [](Args...) -> Result { return -FI_ENOSYS; };
  }
};
inline constexpr Unsupported kUnsupported;

/// Fits the place whose arguments, after the handle, are those of `Body`.
template <class Self, class Body>
struct Entry {
  template <class Result, class Handle, class... Args>
  constexpr operator Function<Result, Handle*, Args...>() const {
    return [](Handle* handle, Args... args) noexcept -> Result {
      Self& self = Self::of(handle);
      try {
        const std::lock_guard hold(self.lock());
        if constexpr (std::is_void_v<std::invoke_result_t<Body, Self&, Args...>>) {
          Body()(self, args...);
          return 0;
        } else {
          return Body()(self, args...);
        }
      } catch (...) {
        return static_cast<Result>(result_of_exception());
      }
    };
  }
};

/// A function for a table. It runs `body(self, arguments...)` under the object's lock.
template <class Self, class Body>
constexpr Entry<Self, Body> entry(Body /*body*/) {
  return {};
}

template <class Self, auto kMethod>
struct CallMethod {
  template <class... Args>
  auto operator()(Self& self, Args... args) const {
    return (self.*kMethod)(args...);
  }
};

/// The base of every object. `Handle` is its fid_ struct. fi_close deletes it.
template <class Self, class Handle>
class Object : public Handle {
 public:
  /// From its Handle, or the fid that starts that.
  static Self& of(void* handle) { return static_cast<Self&>(*static_cast<Handle*>(handle)); }

  [[nodiscard]] Lock& lock() const { return lock_; }

  // An object hides those of these that it supports.
  static int bind(::fid* /*other*/, std::uint64_t /*flags*/) { return -FI_ENOSYS; }
  static int control(int /*command*/, void* /*argument*/) { return -FI_ENOSYS; }

  /// Other objects that need it. It cannot be closed before them.
  std::size_t users = 0;

 private:
  friend Self;

  template <auto kMethod>
  static constexpr Entry<Self, CallMethod<Self, kMethod>> kCall{};

  Object(std::size_t kind, void* context, Lock& lock) : Handle{}, lock_(lock) {
    static fi_ops table{
        sizeof table,
        close,
        entry<Self>([](Self& self, ::fid* other, auto flags) { return self.bind(other, flags); }),
        entry<Self>(
            [](Self& self, int command, void* with) { return self.control(command, with); }),
        kUnsupported,
        kUnsupported,
        kUnsupported};
    this->fid = {kind, context, &table};
  }
  ~Object() = default;

  static int close(::fid* handle) noexcept {
    Self* self = &of(handle);
    std::unique_lock hold(self->lock());
    if (self->users != 0) {
      return -FI_EBUSY;
    }
    // Its lock goes with it.
    if (handle->fclass == FI_CLASS_DOMAIN) {
      hold.unlock();
    }
    delete self;
    return 0;
  }

  Lock& lock_;
};

/// Keeps an object from being closed.
template <class Used>
class Use {
 public:
  explicit Use(Used& used) : used_(used) { ++used.users; }
  ~Use() { --used_.users; }
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;

  Used& operator*() const { return used_; }
  Used* operator->() const { return &used_; }

 private:
  Used& used_;
};

}  // namespace tern::fabric
