#include "proto/wire/greeting.hpp"

#include "proto/wire/frame.hpp"

namespace tern::wire {

std::optional<Offer> read_offer(mem::Bytes body) {
  if (body.size() < sizeof(Greeting)) {
    return std::nullopt;
  }
  Offer offer{mem::load<Greeting>(body.data()), {}};
  if ((offer.greeting.features & kFeatureSecret) != 0 &&
      offer.greeting.refusal != Refusal::secret) {
    if (body.size() < sizeof(Greeting) + sizeof(Proof)) {
      return std::nullopt;
    }
    offer.proof = mem::load<Proof>(body.last(sizeof(Proof)).data());
    body = body.first(body.size() - sizeof(Proof));
  }
  // Without a feature that gives them meaning, the bytes after a greeting may be anything.
  mem::Bytes rest = (offer.greeting.features & kFeaturePaths) != 0 ? body.subspan(sizeof(Greeting))
                                                                   : mem::Bytes{};
  while (rest.size() >= sizeof(ExtensionHeader)) {
    const auto header = mem::load<ExtensionHeader>(rest.data());
    rest = rest.subspan(sizeof header);
    const bool is_rails = header.type == kRailsExtension;
    if (header.length > rest.size() || (is_rails && header.length % sizeof(RailEntry) != 0)) {
      return std::nullopt;
    }
    for (std::size_t at = 0;
         is_rails && at < header.length && offer.rails.entries().size() < kMaxRails;
         at += sizeof(RailEntry)) {
      offer.rails.add(mem::load<RailEntry>(&rest[at]));
    }
    rest = rest.subspan(header.length);
  }
  return rest.empty() ? std::optional(offer) : std::nullopt;
}

}  // namespace tern::wire
