#include "proto/transport/sealer.hpp"

#include <utility>

namespace tern::transport {
namespace {

wire::Cipher::Iv iv_of(std::uint64_t index) {
  wire::Cipher::Iv iv{};
  mem::store(iv.data(), index);
  return iv;
}

}  // namespace

Sealer::Sealer(const wire::RootKeys& keys, std::size_t slots, unsigned epoch_bits,
               Counters& counters)
    : keys_(keys), epoch_bits_(epoch_bits), counters_(counters), sessions_(slots), awake_(slots) {
  wire::Cipher::prepare();
}

void Sealer::begin(std::uint32_t slot, const wire::Nonce& own) {
  sessions_[slot].own = own;
}

void Sealer::agree(std::uint32_t slot, const wire::Nonce& theirs, std::uint32_t first_sent,
                   std::uint32_t first_received) {
  sleep(slot);
  Session& session = sessions_[slot];
  session.theirs = theirs;
  session.sent = {0, 0, keys_.frame_key(session.own, theirs, 0), first_sent};
  session.received = {0, 0, keys_.frame_key(theirs, session.own, 0), first_received};
}

[[gnu::noinline]] Sealer::Awake& Sealer::wake(Session& session) {
  session.awake = awake_.make();
  session.awake->sending.set_key(session.sent.key);
  session.awake->receiving.set_key(session.received.key);
  return *session.awake;
}

void Sealer::sleep(std::uint32_t slot) {
  Session& session = sessions_[slot];
  if (Awake* awake = std::exchange(session.awake, nullptr)) {
    wire::wipe(awake->sending);
    wire::wipe(awake->receiving);
    awake_.free(awake);
  }
  if (spare_.session == &session) {
    wire::wipe(spare_);
  }
}

void Sealer::end(std::uint32_t slot) {
  sleep(slot);
  wire::wipe(sessions_[slot]);
}

// The index rises whatever the counter does, so no mistake elsewhere can repeat a nonce.
void Sealer::seal(std::uint32_t slot, std::byte* out, wire::Header header, mem::Bytes first,
                  mem::Bytes second) {
  Session& session = sessions_[slot];
  Awake& awake = session.awake != nullptr ? *session.awake : wake(session);
  Direction& sent = session.sent;
  const std::uint64_t index = sent.end + sent.beyond_end(header.counter);
  sent.end = index + 1;
  if (index >> epoch_bits_ != sent.epoch) [[unlikely]] {
    sent.epoch = index >> epoch_bits_;
    sent.key = keys_.frame_key(session.own, session.theirs, sent.epoch);
    awake.sending.set_key(sent.key);
    ++counters_.keys_rolled;
  }
  header.flags |= wire::kSealed;
  std::byte* body = out + sizeof header;
  mem::Bytes plain = first;
  wire::encode_start(out, header, {}, first.size() + second.size() + wire::kSealingCost);
  if (!second.empty()) {
    mem::copy(body, first);
    mem::copy(body + first.size(), second);
    plain = {body, first.size() + second.size()};
  }
  awake.sending.encrypt(iv_of(index), {out, sizeof header}, plain, body);
}

[[gnu::noinline]] const wire::Cipher& Sealer::spare_for(const Session& session,
                                                        std::uint64_t epoch) {
  if (spare_.session != &session || spare_.epoch != epoch) {
    spare_.session = &session;
    spare_.epoch = epoch;
    spare_.key = keys_.frame_key(session.theirs, session.own, epoch);
    spare_.cipher.set_key(spare_.key);
  }
  return spare_.cipher;
}

bool Sealer::unseal(std::uint32_t slot, wire::Frame& frame) {
  Session& session = sessions_[slot];
  Awake& awake = session.awake != nullptr ? *session.awake : wake(session);
  Direction& received = session.received;
  const std::int64_t signed_index =
      static_cast<std::int64_t>(received.end) +
      static_cast<std::int32_t>(received.beyond_end(frame.header.counter));
  const auto index = static_cast<std::uint64_t>(signed_index);
  if (signed_index < 0 || !awake.replays.is_new(index, received.end)) [[unlikely]] {
    ++counters_.dropped_replayed;
    return false;
  }
  const std::uint64_t epoch = index >> epoch_bits_;
  const wire::Cipher& cipher =
      epoch == received.epoch ? awake.receiving : spare_for(session, epoch);
  if (!cipher.decrypt(iv_of(index), mem::bytes_of(frame.header), frame.body, plain_.data()))
      [[unlikely]] {
    ++counters_.dropped_unauthentic;
    return false;
  }
  awake.replays.add(index, received.end);
  if (epoch > received.epoch) [[unlikely]] {
    received.epoch = epoch;
    received.key = spare_.key;
    awake.receiving = spare_.cipher;
  }
  frame.header.flags &= static_cast<std::uint8_t>(~wire::kSealed);
  frame.header.length -= wire::kSealingCost;
  frame.body = {plain_.data(), frame.body.size() - sizeof(wire::AuthTag)};
  return true;
}

}  // namespace tern::transport
