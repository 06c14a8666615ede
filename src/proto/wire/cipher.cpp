#include "proto/wire/cipher.hpp"

#include <intel-ipsec-mb.h>

#include <mutex>

#include <tern/status.hpp>

namespace tern::wire {
namespace {

// Holds the functions that suit this CPU. It lasts as long as the process.
IMB_MGR* manager = nullptr;

const std::uint8_t* as_octets(const std::byte* bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes);
}

std::uint8_t* as_octets(std::byte* bytes) {
  return reinterpret_cast<std::uint8_t*>(bytes);
}

}  // namespace

void Cipher::prepare() {
  static std::once_flag once;
  std::call_once(once, [] {
    IMB_ARCH found = IMB_ARCH_NONE;
    manager = alloc_mb_mgr(0);
    if (manager != nullptr) {
      init_mb_mgr_auto(manager, &found);
    }
    if (found == IMB_ARCH_NONE) {
      free_mb_mgr(manager);
      throw Error(Status::system_error, "cannot start AES-GCM, which needs a CPU with AES-NI");
    }
  });
}

void Cipher::set_key(const FrameKey& key) {
  static_assert(sizeof(gcm_key_data) <= sizeof expanded_);
  IMB_AES128_GCM_PRE(manager, key.data(), reinterpret_cast<gcm_key_data*>(expanded_.data()));
}

void Cipher::encrypt(const Iv& iv, mem::Bytes associated, mem::Bytes plain, std::byte* out) const {
  gcm_context_data context;
  IMB_AES128_GCM_ENC(manager, reinterpret_cast<const gcm_key_data*>(expanded_.data()), &context,
                     as_octets(out), as_octets(plain.data()), plain.size(), as_octets(iv.data()),
                     as_octets(associated.data()), associated.size(), as_octets(out + plain.size()),
                     sizeof(AuthTag));
}

bool Cipher::decrypt(const Iv& iv, mem::Bytes associated, mem::Bytes sealed, std::byte* out) const {
  gcm_context_data context;
  AuthTag tag;
  const std::size_t size = sealed.size() - tag.size();
  IMB_AES128_GCM_DEC(manager, reinterpret_cast<const gcm_key_data*>(expanded_.data()), &context,
                     as_octets(out), as_octets(sealed.data()), size, as_octets(iv.data()),
                     as_octets(associated.data()), associated.size(), as_octets(tag.data()),
                     tag.size());
  return tags_match(tag, &sealed[size]);
}

}  // namespace tern::wire
