#pragma once

#include <cstdint>

#include <tern/address.hpp>
#include <tern/operations.hpp>

namespace tern::transport {

/// Hears of the rare events, for logs and traces.
class Journal {
 public:
  struct Who {
    std::uint16_t port;
    Peer peer;
    const Address& address;
  };

  virtual ~Journal() = default;
  virtual void note_connected(const Who& /*who*/) {}
  virtual void note_ended(const Who& /*who*/, Status /*cause*/) {}
  virtual void note_resend(const Who& /*who*/, std::uint32_t /*sequence*/) {}
  virtual void note_frame_size(const Who& /*who*/, std::uint16_t /*bytes*/) {}
};

inline Journal no_journal;

}  // namespace tern::transport
