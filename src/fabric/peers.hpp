#pragma once

#include <unordered_map>
#include <vector>

#include "fabric/address_vector.hpp"

namespace tern::fabric {

/// Turns one address vector's numbers into one worker's peers, and back.
class Peers final : public AddressVector::Watcher {
 public:
  Peers(AddressVector& vector, Worker& worker);
  ~Peers() override { std::erase(vector_->watchers, this); }
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;

  /// Connects at the first use.
  Peer at(fi_addr_t number) {
    return number < handles_.size() && handles_[number] != kAnyPeer ? handles_[number]
                                                                    : connect(number);
  }
  /// Also connects again, if the connection is known to have ended.
  Peer as_source(fi_addr_t number);
  Peer connect(fi_addr_t number);

  /// FI_ADDR_NOTAVAIL for a stranger.
  fi_addr_t number_of(Peer peer);

  /// Returns whether the application has used this peer.
  bool note(const PeerEvent& event);

 private:
  struct Held {
    std::size_t numbers = 0;
    bool is_down = false;
  };

  void forget(fi_addr_t number) override;
  void release_if_unwanted(Peer peer);

  Use<AddressVector> vector_;
  Worker& worker_;
  std::vector<Peer> handles_;
  std::unordered_map<Peer, Held> held_;
  bool any_went_down_ = false;
  /// Asking the worker is slow.
  std::unordered_map<Peer, Address> addresses_;
};

}  // namespace tern::fabric
