#pragma once

#include <cstdint>
#include <optional>

#include "soak/lane.hpp"
#include "soak/payload.hpp"

namespace tern::soak {

/// Names a message, in as many bits as a tag has.
struct Stamp {
  std::uint32_t round = 0;
  /// The sender's.
  std::uint16_t life = 0;
  std::uint8_t place = 0;
  /// How many sends of the round before succeeded.
  std::uint8_t confirmed = 0;
};

/// A lane of stamped messages each way. It checks that they come in order, at most once, intact,
/// and that none is missing whose send succeeded.
class Sequence : public Lane {
 protected:
  Sequence(Contact& contact, std::string_view name);

  /// Starts one message, and passes its result to note_sent().
  virtual void send_one(Stamp stamp) = 0;
  void note_sent(const std::optional<Completion>& completion) { confirmed_ += completion ? 1 : 0; }

  void check_order(Stamp stamp);
  void check_payload(std::span<const std::byte> bytes, std::uint64_t number) const;

  /// The numbers of our payloads and of the peer's.
  [[nodiscard]] std::uint64_t ours(Stamp stamp) const;
  [[nodiscard]] std::uint64_t theirs(Stamp stamp) const;

 private:
  void start_round() final;

  std::uint64_t our_salt_;
  std::uint64_t their_salt_;
  std::uint32_t round_ = 0;
  unsigned confirmed_ = 0;
  std::optional<Stamp> last_;
  /// Of the round of `last_`, unless that is the first that we saw any of.
  std::optional<unsigned> arrived_;
};

}  // namespace tern::soak
