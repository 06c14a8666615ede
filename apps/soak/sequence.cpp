#include "soak/sequence.hpp"

#include <fmt/core.h>

#include <bit>
#include <utility>

namespace tern::soak {
namespace {

constexpr unsigned kLongestRound = 16;

// So that a message that reaches the wrong peer or service is corrupt.
std::uint64_t salt(const Plan& plan, std::string_view service, unsigned from, unsigned to) {
  return mix(mix(plan.seed, std::hash<std::string_view>{}(service)), (from * kMostProcesses) + to);
}

}  // namespace

Sequence::Sequence(Contact& contact, std::string_view name)
    : Lane(contact, name),
      our_salt_(salt(contact.self.plan, name, contact.self.index, contact.index)),
      their_salt_(salt(contact.self.plan, name, contact.index, contact.self.index)) {}

std::uint64_t Sequence::ours(Stamp stamp) const {
  return mix(our_salt_, std::bit_cast<std::uint64_t>(stamp));
}

std::uint64_t Sequence::theirs(Stamp stamp) const {
  return mix(their_salt_, std::bit_cast<std::uint64_t>(stamp));
}

void Sequence::start_round() {
  Stamp stamp{.round = ++round_,
              .life = static_cast<std::uint16_t>(contact().self.life),
              .confirmed = static_cast<std::uint8_t>(std::exchange(confirmed_, 0))};
  const auto last = static_cast<std::uint8_t>(ours(stamp) % kLongestRound);
  for (; stamp.place <= last; ++stamp.place) {
    send_one(stamp);
  }
}

void Sequence::check_order(Stamp stamp) {
  const std::optional<Stamp> last = std::exchange(last_, stamp);
  if (!last || last->life != stamp.life) {
    // An earlier life of ours may have had the start of this round.
    arrived_.reset();
    return;
  }
  if (std::pair(stamp.round, stamp.place) <= std::pair(last->round, last->place)) {
    contact().fail(fmt::format("{} came twice or out of order: {}.{} after {}.{}", name(),
                               stamp.round, stamp.place, last->round, last->place));
  }
  if (stamp.round != last->round) {
    const unsigned arrived = stamp.round == last->round + 1 ? arrived_.value_or(kLongestRound) : 0;
    if (arrived < stamp.confirmed) {
      contact().fail(fmt::format("{} is missing: of round {}, {} were confirmed and {} came",
                                 name(), stamp.round - 1, stamp.confirmed, arrived));
    }
    arrived_ = 0;
  }
  if (arrived_) {
    ++*arrived_;
  }
}

void Sequence::check_payload(std::span<const std::byte> bytes, std::uint64_t number) const {
  contact().count_verified(name(), is_payload(bytes, number), bytes.size());
}

}  // namespace tern::soak
