#include "fabric/domain.hpp"

#include <sys/random.h>

#include "fabric/address_vector.hpp"
#include "fabric/addresses.hpp"
#include "fabric/atomics.hpp"
#include "fabric/completion_queue.hpp"
#include "fabric/counter.hpp"
#include "fabric/endpoint.hpp"
#include "fabric/poll_set.hpp"
#include "fabric/runtime.hpp"

namespace tern::fabric {
namespace {

class MemoryRegion final : public Object<MemoryRegion, fid_mr> {
 public:
  MemoryRegion(Domain& domain, std::span<const iovec> pieces, std::uint64_t access, void* context)
      : Object(FI_CLASS_MR, context, domain.lock()), domain_(domain) {
    require(pieces.size() == 1);
    Rights rights{(access & FI_REMOTE_READ) != 0, (access & FI_REMOTE_WRITE) != 0};
    rights.atomic = rights.read && rights.write;
    key = FI_KEY_NOTAVAIL;
    if (rights.read || rights.write) {
      require(pieces[0].iov_base != nullptr || pieces[0].iov_len == 0);
      key = static_cast<std::uint64_t>(
          domain.expose({static_cast<std::byte*>(pieces[0].iov_base), pieces[0].iov_len}, rights));
    }
  }
  ~MemoryRegion() { domain_->withdraw(Key{key}); }

  static int control(int command, void* /*argument*/) {
    return command == FI_ENABLE ? 0 : -FI_ENOSYS;
  }

 private:
  Use<Domain> domain_;
};

void register_vectors(Domain& domain, const iovec* pieces, std::size_t count, std::uint64_t access,
                      std::uint64_t offset, std::uint64_t /*key*/, std::uint64_t flags,
                      fid_mr** region, void* context) {
  require(offset == 0);
  require((flags & ~FI_RMA_EVENT) == 0, FI_EBADFLAGS);
  *region = new MemoryRegion(domain, {pieces, count}, access, context);
}

template <class Made>
constexpr auto kOpen =
    entry<Domain>([](Domain& domain, auto* attributes, auto** made, void* context) {
      require(attributes != nullptr);
      *made = new Made(domain, *attributes, context);
    });

fi_ops_domain domain_table{
    sizeof domain_table,
    kOpen<AddressVector>,
    kOpen<CompletionQueue>,
    kOpen<Endpoint>,
    kUnsupported,
    kOpen<Counter>,
    entry<Domain>([](Domain& domain, fi_poll_attr* attributes, fid_poll** made) {
      *made = new PollSet(domain, *attributes);
    }),
    kUnsupported,
    kUnsupported,
    query_atomic,
    kUnsupported,
    kUnsupported};

fi_ops_mr region_table{
    sizeof region_table,
    entry<Domain>([](Domain& domain, const void* start, std::size_t size, auto... rest) {
      const iovec piece{const_cast<void*>(start), size};
      register_vectors(domain, &piece, 1, rest...);
    }),
    entry<Domain>([](Domain& domain, auto... all) { register_vectors(domain, all...); }),
    entry<Domain>([](Domain& domain, const fi_mr_attr* of, std::uint64_t flags, fid_mr** region) {
      register_vectors(domain, of->mr_iov, of->iov_count, of->access, of->offset, 0, flags, region,
                       of->context);
    })};

}  // namespace

Domain::Domain(const fi_info& info, void* context)
    : Object(FI_CLASS_DOMAIN, context, lock_of_all_),
      lock_of_all_(info.domain_attr->threading != FI_THREAD_DOMAIN),
      address_{read_name(info.src_addr, info.src_addrlen).value_or(Address{}).ip},
      most_regions_(read_config().settings.max_regions) {
  require(address_.is_host());
  ops = &domain_table;
  mr = &region_table;
}

void Domain::add(Worker& worker) {
  for (const auto& [place, each] : exposed_) {
    worker.register_region(each.memory, each.rights, each.key);
  }
  workers_.push_back(&worker);
}

void Domain::remove(Worker& worker) {
  for (const auto& [place, each] : exposed_) {
    worker.deregister_region(each.key);
  }
  std::erase(workers_, &worker);
}

Key Domain::expose(std::span<std::byte> memory, Rights rights) {
  require(exposed_.size() < most_regions_, FI_ENOSPC);
  require(memory.size() <= kLongestMessage);
  while (exposed_.contains(next_place_)) {
    ++next_place_;
  }
  std::uint64_t secret = 0;
  require(getrandom(&secret, sizeof secret, 0) == sizeof secret, FI_EIO);
  const Key key{secret << 16U | next_place_};
  exposed_[next_place_++] = {memory, rights, key};
  for (Worker* worker : workers_) {
    worker->register_region(memory, rights, key);
  }
  return key;
}

void Domain::withdraw(Key key) {
  const auto found = exposed_.find(static_cast<std::uint16_t>(key));
  if (found != exposed_.end() && found->second.key == key) {
    exposed_.erase(found);
    for (Worker* worker : workers_) {
      worker->deregister_region(key);
    }
  }
}

}  // namespace tern::fabric
