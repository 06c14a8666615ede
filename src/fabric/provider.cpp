// The entry point, and the fabric.
#include <algorithm>

#include "fabric/domain.hpp"
#include "fabric/event_queue.hpp"
#include "fabric/info.hpp"
#include "fabric/runtime.hpp"

namespace tern::fabric {
namespace {

Lock lock_of_fabrics(true);

class Fabric final : public Object<Fabric, fid_fabric> {
 public:
  explicit Fabric(void* context) : Object(FI_CLASS_FABRIC, context, lock_of_fabrics) {
    static fi_ops_fabric table{sizeof table, kCall<&Fabric::open_domain>,
                               kUnsupported, kCall<&Fabric::open_event_queue>,
                               kUnsupported, try_wait,
                               kUnsupported};
    ops = &table;
  }

 private:
  void open_domain(fi_info* info, fid_domain** domain, void* context) {
    require(info != nullptr && info->domain_attr != nullptr);
    *domain = new Domain(*info, context);
  }

  void open_event_queue(fi_eq_attr* attributes, fid_eq** queue, void* context) {
    *queue = new EventQueue(*attributes, lock(), context);
  }

  // Only an event queue has a descriptor, which is readable for as long as it has events.
  static int try_wait(fid_fabric* /*fabric*/, ::fid** objects, int count) {
    const auto is_queue = [](const ::fid* each) { return each->fclass == FI_CLASS_EQ; };
    return std::all_of(objects, objects + count, is_queue) ? 0 : -FI_EINVAL;
  }
};

int open_fabric(fi_fabric_attr* /*attributes*/, fid_fabric** fabric, void* context) noexcept try {
  *fabric = new Fabric(context);
  return 0;
} catch (...) {
  return result_of_exception();
}

}  // namespace

fi_provider provider{FI_VERSION(0, 1), 0, {}, kName, get_info, open_fabric, stop_runtime};

}  // namespace tern::fabric

extern "C" [[gnu::visibility("default")]] fi_provider* fi_prov_ini() {
  using tern::fabric::provider;
  // A program may ask for the version of its own, later, headers. Tables have their sizes, so the
  // core knows what ours lack.
  provider.fi_version = std::min<std::uint32_t>(fi_version(), FI_VERSION(2, UINT16_MAX));
  tern::fabric::define_variables();
  return &provider;
}
