#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include <tern/config.hpp>

// NOLINTBEGIN(readability-identifier-naming)
struct rte_mbuf;
struct rte_mempool;
// NOLINTEND(readability-identifier-naming)

namespace tern {

namespace lcore {
class Site;
}

/// Open links and the engines that poll them. Workers are made from it, on any thread.
///
/// The links stay open until the context and all its workers are destroyed, in any order.
class Context {
 public:
  /// Opens the links, and starts the EAL first if nobody has. Throws Error.
  explicit Context(const Config& config = {});

  /// Dedicated or inline, never automatic.
  [[nodiscard]] Mode mode() const noexcept;
  [[nodiscard]] const Settings& settings() const noexcept;

  /// Changes one of kLiveKeys for the context and its workers, as Config::set takes it. Any thread
  /// may call it, while no other reads that field of settings(). Slow. Throws Error.
  void set(std::string_view key, std::string_view value);

  // Zero copy. Any thread may call these; they are slow, and pause every engine.

  /// Lets the links send large messages straight from this memory, where they can. It opens nothing
  /// to peers. The memory must stay mapped until it is deregistered, or until the context and its
  /// workers are gone. Throws Error: `invalid_argument` if it overlaps registered memory, or
  /// `system_error` if a device refuses it.
  void register_memory(std::span<const std::byte> memory);
  /// The same, for every mbuf of a pool.
  void register_pool(rte_mempool* pool);
  /// These take exactly what was registered. Sends from it that are under way go on as copies.
  /// Throws Error with `invalid_argument`.
  void deregister_memory(std::span<const std::byte> memory);
  void deregister_pool(rte_mempool* pool);

  // For a guest link with no queue, whose application moves the packets. One thread at a time may
  // call each. `rail` counts the links in Config::link from 0. On any other link they do nothing.

  /// Takes Tern's packets out of a received burst, and owns them from then on. Returns how many are
  /// left, untouched and in order, at the start of `burst`.
  std::size_t feed(std::span<rte_mbuf*> burst, std::size_t rail = 0) noexcept;
  /// Writes packets to the start of `room`, and returns how many. The caller transmits or frees
  /// them.
  std::size_t drain(std::span<rte_mbuf*> room, std::size_t rail = 0) noexcept;

 private:
  friend class Worker;
  std::shared_ptr<lcore::Site> site_;
};

}  // namespace tern
