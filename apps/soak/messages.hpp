// The lanes of the two-sided services.
#pragma once

#include <optional>
#include <vector>

#include "soak/sequence.hpp"

namespace tern::soak {

/// The stamp is the tag. One receive is posted at a time, so most messages arrive before theirs.
class TaggedLane final : public Sequence {
 public:
  explicit TaggedLane(Contact& contact) : Sequence(contact, "a tagged message") {}
  void listen() override;

 private:
  void send_one(Stamp stamp) override;

  std::vector<std::byte> buffer_ = std::vector<std::byte>(kLargestPayload);
  bool listening_ = false;
};

/// Each send is a stamp and its payload, so a new connection's stream starts with a stamp.
class StreamLane final : public Sequence {
 public:
  explicit StreamLane(Contact& contact) : Sequence(contact, "a piece of the stream") {}
  void listen() override;

 private:
  void send_one(Stamp stamp) override;
  void receive_payload();

  Stamp stamp_;
  bool listening_ = false;
};

/// Active messages, or calls. The stamp is the header.
class HandlerLane final : public Sequence {
 public:
  static constexpr HandlerId kId = 1;

  HandlerLane(Contact& contact, bool calls)
      : Sequence(contact, calls ? "a call" : "an active message"), calls_(calls) {}
  void handle(const Arrival& arrival);

 private:
  void send_one(Stamp stamp) override;
  void accept(std::span<const std::byte> data, Stamp stamp, Caller caller);

  bool calls_;
};

}  // namespace tern::soak
