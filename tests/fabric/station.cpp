#include "fabric/station.hpp"

#include <array>
#include <cstring>
#include <stdexcept>

namespace tern::test {
namespace {

void must(int result) {
  if (result != 0) {
    throw std::runtime_error(fi_strerror(-result));
  }
}

}  // namespace

Info hints_for(std::uint64_t caps) {
  Info hints(fi_allocinfo(), fi_freeinfo);
  hints->caps = caps;
  hints->fabric_attr->prov_name = strdup("tern");
  hints->domain_attr->mr_mode = FI_MR_PROV_KEY;
  return hints;
}

Info answer(const fi_info& hints) {
  fi_info* found = nullptr;
  fi_getinfo(FI_VERSION(1, 9), "127.0.0.1", nullptr, FI_SOURCE, &hints, &found);
  return {found, fi_freeinfo};
}

Station::Station(std::uint64_t caps, std::uint64_t queue_flags, fi_threading threading)
    : info(hints_for(caps)), queue_flags_(queue_flags) {
  info->domain_attr->threading = threading;
  info = answer(*info);
  must(info ? fi_fabric(info->fabric_attr, &fabric, nullptr) : -FI_ENODATA);
  must(fi_domain(fabric, info.get(), &domain, nullptr));
  fi_av_attr of_vector{};
  must(fi_av_open(domain, &of_vector, &vector, nullptr));
  fi_cq_attr of_queue{};
  of_queue.size = 2;
  of_queue.format = FI_CQ_FORMAT_TAGGED;
  of_queue.wait_obj = FI_WAIT_UNSPEC;
  must(fi_cq_open(domain, &of_queue, &queue, nullptr));
  fi_cntr_attr of_counter{};
  of_counter.wait_obj = FI_WAIT_UNSPEC;
  must(fi_cntr_open(domain, &of_counter, &sent, nullptr));
  must(fi_cntr_open(domain, &of_counter, &accessed, nullptr));
  endpoint = add_endpoint();
}

Station::~Station() {
  close_endpoints();
  for (fid_mr* region : regions_) {
    EXPECT_EQ(fi_close(&region->fid), 0);
  }
  for (fid* each :
       {&sent->fid, &accessed->fid, &queue->fid, &vector->fid, &domain->fid, &fabric->fid}) {
    EXPECT_EQ(fi_close(each), 0);
  }
}

fid_ep* Station::add_endpoint() {
  fid_ep*& added = endpoints_.emplace_back();
  must(fi_endpoint(domain, info.get(), &added, nullptr));
  must(fi_ep_bind(added, &vector->fid, 0));
  must(fi_ep_bind(added, &queue->fid, FI_TRANSMIT | FI_RECV | queue_flags_));
  must(fi_ep_bind(added, &sent->fid, FI_SEND | FI_READ | FI_WRITE));
  if ((info->caps & FI_RMA_EVENT) != 0) {
    must(fi_ep_bind(added, &accessed->fid, FI_REMOTE_READ | FI_REMOTE_WRITE));
  }
  must(fi_enable(added));
  return added;
}

void Station::close_endpoints() {
  for (; !endpoints_.empty(); endpoints_.pop_back()) {
    EXPECT_EQ(fi_close(&endpoints_.back()->fid), 0);
  }
}

fi_addr_t Station::insert(fid_ep* other) const {
  std::array<char, 64> name{};
  std::size_t size = name.size();
  must(fi_getname(&other->fid, name.data(), &size));
  fi_addr_t number = FI_ADDR_NOTAVAIL;
  must(fi_av_insert(vector, name.data(), 1, &number, 0, nullptr) - 1);
  return number;
}

fid_mr* Station::expose(void* start, std::size_t size, std::uint64_t access) {
  must(fi_mr_reg(domain, start, size, access, 0, 0, 0, &regions_.emplace_back(), nullptr));
  return regions_.back();
}

Station::Result Station::next() const {
  Result result{};
  const ssize_t count = fi_cq_sreadfrom(queue, &result, 1, &result.source, nullptr, kPatienceMs);
  EXPECT_EQ(count == -FI_EAVAIL ? fi_cq_readerr(queue, &result, 0) : count, 1);
  return result;
}

bool Station::stays_quiet() const {
  fi_cq_tagged_entry entry;
  return fi_cq_sread(queue, &entry, 1, nullptr, 20) == -FI_EAGAIN;
}

}  // namespace tern::test
