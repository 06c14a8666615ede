// tern-perf-c is tern-perf with this file included first. Its Context and Worker hide the C++ ones,
// so that the same tests go through the C API.
#pragma once

#include <array>
#include <bit>
#include <memory>
#include <string>

#include <tern/tern.h>
#include <tern/tern.hpp>

namespace tern::perf {

class Context {
 public:
  explicit Context(const Config& config);

  [[nodiscard]] Mode mode() const { return static_cast<Mode>(tern_context_mode(get())); }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  void register_memory(std::span<const std::byte> memory) const;
  void deregister_memory(std::span<const std::byte> memory) const;
  [[nodiscard]] tern_context* get() const { return context_.get(); }

 private:
  std::unique_ptr<tern_context, void (*)(tern_context*)> context_{nullptr, tern_context_destroy};
  Settings settings_;
};

class Worker {
 public:
  Worker(Context& context, std::uint16_t port);

  [[nodiscard]] Address address() const;
  [[nodiscard]] Peer connect(const Address& address) const;
  /// It has room for one.
  void set_handler(HandlerId id, Handler handler);
  [[nodiscard]] Key register_region(const Target& memory, Rights rights) const;
  [[nodiscard]] std::string explain(Status status, Peer peer) const;
  [[nodiscard]] Counters counters() const;

  // NOLINTBEGIN(readability-make-member-function-const,modernize-use-nodiscard): as in C++.
  void deregister_region(Key key) { tern_deregister_region(get(), word(key)); }
  Status set_peer_context(Peer peer, void* context) {
    return static_cast<Status>(tern_set_peer_context(get(), word(peer), context));
  }

  Posted send(std::span<const Send> burst) { return post(tern_send_burst, burst); }
  Posted receive(std::span<const Receive> burst) { return post(tern_receive_burst, burst); }
  Status send(const Send& message) { return send({&message, 1}).status; }
  Status receive(const Receive& wanted) { return receive({&wanted, 1}).status; }
  Status inject(const Send& one) { return post(tern_inject_burst, std::span(&one, 1)).status; }

  Started send(Peer to, Tag tag, const Source& data, const Options& options) {
    return start(tern_send, options, word(to), tag, in_c(data));
  }
  Started receive_claimed(Claim claim, const Target& buffer, const Options& options) {
    return start(tern_receive_claimed, options, word(claim), in_c(buffer));
  }
  Started send_active(Peer to, HandlerId id, std::span<const std::byte> header, const Source& data,
                      const Options& options) {
    return start(tern_send_active, options, word(to), id, header.data(), header.size(), in_c(data));
  }
  Started call(Peer to, HandlerId id, std::span<const std::byte> header, const Source& data,
               const Target& reply, const Options& options) {
    return start(tern_call, options, word(to), id, header.data(), header.size(), in_c(data),
                 in_c(reply));
  }
  Started reply(Caller& caller, const Source& data, const Options& options) {
    return start(tern_reply, options, reinterpret_cast<tern_caller*>(&caller), in_c(data));
  }
  Started stream_send(Peer to, const Source& data, const Options& options) {
    return start(tern_stream_send, options, word(to), in_c(data));
  }
  Started stream_receive(Peer from, const Target& buffer, StreamWait wait, const Options& options) {
    return start(tern_stream_receive, options, word(from), in_c(buffer), wait.all,
                 wait.element_bytes);
  }
  Started put(const Remote& to, const Source& data, const Options& options) {
    return start(tern_put, options, std::bit_cast<tern_remote>(to), in_c(data));
  }
  Started get(const Remote& from, const Target& buffer, const Options& options) {
    return start(tern_get, options, std::bit_cast<tern_remote>(from), in_c(buffer));
  }
  Started atomic(const Remote& at, const Atomic& atomic, const Options& options) {
    return start(tern_atomic, options, std::bit_cast<tern_remote>(at),
                 tern_atomic_spec{static_cast<std::uint8_t>(atomic.op), atomic.bytes, atomic.fetch,
                                  atomic.operand, atomic.expected});
  }

  Loan keep(const Arrival& /*running*/) { return Loan{tern_keep(get())}; }
  void release(Loan loan) { tern_release_loan(get(), word(loan)); }

  std::size_t poll(std::span<Completion> out = {}) {
    return tern_poll(get(), reinterpret_cast<tern_completion*>(out.data()), out.size());
  }
  std::size_t wait(std::span<Completion> out,
                   std::chrono::nanoseconds timeout = std::chrono::nanoseconds::max()) {
    return tern_wait(get(), reinterpret_cast<tern_completion*>(out.data()), out.size(),
                     timeout.count());
  }
  void wake() { tern_wake(get()); }
  Completion close(CloseMode mode = CloseMode::drain) {
    return std::bit_cast<Completion>(tern_close(get(), mode == CloseMode::force));
  }
  // NOLINTEND(readability-make-member-function-const,modernize-use-nodiscard)

 private:
  [[nodiscard]] tern_worker* get() const { return worker_.get(); }
  static std::uint64_t word(auto handle) { return static_cast<std::uint64_t>(handle); }
  static tern_layout in_c(const Layout& plain) { return tern_bytes(plain.base, plain.count); }

  template <class InC, class Operation>
  Posted post(tern_posted (*function)(tern_worker*, const InC*, std::size_t),
              std::span<const Operation> burst) {
    const tern_posted posted =
        function(get(), reinterpret_cast<const InC*>(burst.data()), burst.size());
    return {posted.count, static_cast<Status>(posted.status)};
  }

  Started start(auto function, const Options& options, auto... arguments) {
    tern_options in_c{};
    in_c.user = options.user;
    in_c.flags = (options.level == Level::reusable ? TERN_REUSABLE : 0) |
                 (options.never_immediate ? TERN_NEVER_IMMEDIATE : 0);
    const tern_started started = function(get(), arguments..., &in_c);
    if (started.immediate) {
      return {Status::ok, std::bit_cast<Completion>(started.completion)};
    }
    return {static_cast<Status>(started.status)};
  }

  Handler handler_;
  std::unique_ptr<tern_worker, void (*)(tern_worker*)> worker_{nullptr, tern_worker_destroy};
};

}  // namespace tern::perf
