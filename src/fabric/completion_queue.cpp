#include "fabric/completion_queue.hpp"

#include <array>
#include <cstdio>
#include <cstring>
#include <utility>

#include "fabric/info.hpp"
#include "fabric/waiting.hpp"

namespace tern::fabric {
namespace {

std::size_t bytes_in(fi_cq_format& format) {
  constexpr std::array kSizes{sizeof(fi_cq_entry), sizeof(fi_cq_msg_entry),
                              sizeof(fi_cq_data_entry), sizeof(fi_cq_tagged_entry)};
  format = format != FI_CQ_FORMAT_UNSPEC ? format : FI_CQ_FORMAT_CONTEXT;
  require(format <= FI_CQ_FORMAT_TAGGED, FI_ENOSYS);
  return kSizes.at(format - FI_CQ_FORMAT_CONTEXT);
}

const char* describe_failure(fid_cq* /*queue*/, int status, const void* data, char* out,
                             std::size_t room) {
  // The statuses' texts are string literals, and so end in 0.
  const char* text = static_cast<const char*>(data);
  const auto cause = static_cast<Status>(status);
  const bool has_text = cause != Status::cancelled && text != nullptr && *text != 0;
  text = has_text ? text : to_string(cause).begin();
  if (out == nullptr || room == 0) {
    return text;
  }
  std::ignore = std::snprintf(out, room, "%s", text);
  return out;
}

}  // namespace

CompletionQueue::CompletionQueue(Domain& domain, fi_cq_attr& attributes, void* context)
    : Object(FI_CLASS_CQ, context, domain.lock()),
      domain_(domain),
      entry_bytes_(bytes_in(attributes.format)) {
  using Self = CompletionQueue;
  static fi_ops_cq table{
      sizeof table,
      entry<Self>([](Self& self, void* out, auto count) { return self.read(out, count, nullptr); }),
      kCall<&Self::read>,
      kCall<&Self::read_failure>,
      entry<Self>([](Self& self, void* out, auto count, const void* condition, int timeout) {
        return self.wait(out, count, nullptr, condition, timeout);
      }),
      kCall<&Self::wait>,
      [](fid_cq* queue) { return of(queue).signalled_ = true, 0; },
      describe_failure};
  ops = &table;
  require_no_wait_object(attributes.wait_obj);
}

void CompletionQueue::add_failure(const Item& item, Status status, std::string text) {
  text.resize(std::min(text.size(), kLongestErrorText - 1));
  texts_.push_back(std::move(text));
  add(item).status = status;
}

// Unlike a deque, this allocates nothing once it has grown.
void CompletionQueue::pop_front() {
  constexpr std::size_t kReadPerMoved = 4;
  ++first_;
  if (first_ >= kReadPerMoved * (items_.size() - first_)) {
    items_.erase(items_.begin(),
                 items_.begin() + static_cast<std::ptrdiff_t>(std::exchange(first_, 0)));
  }
}

ssize_t CompletionQueue::read(void* out, std::size_t count, fi_addr_t* sources) {
  // Sends that complete at once can keep the queue from ever being empty.
  skipped_progress_ = !empty() && count != 0 && !skipped_progress_;
  if (!skipped_progress_) {
    feeders.progress();
  }
  std::size_t taken = 0;
  for (; taken < count && !empty() && front().status == Status::ok; ++taken) {
    std::memcpy(static_cast<std::byte*>(out) + (taken * entry_bytes_), &front().entry,
                entry_bytes_);
    if (sources != nullptr) {
      sources[taken] = front().source;
    }
    pop_front();
  }
  if (taken == 0 && (empty() || front().status != Status::ok)) {
    return empty() ? -FI_EAGAIN : -FI_EAVAIL;
  }
  return static_cast<ssize_t>(taken);
}

ssize_t CompletionQueue::wait(void* out, std::size_t count, fi_addr_t* sources,
                              const void* /*condition*/, int timeout) {
  ssize_t result = 0;
  wait_until(lock(), timeout, [&] {
    result = read(out, count, sources);
    return result != -FI_EAGAIN || signalled_.exchange(false);
  });
  return result;
}

ssize_t CompletionQueue::read_failure(fi_cq_err_entry* out, std::uint64_t /*flags*/) {
  if (empty() || front().status == Status::ok) {
    return -FI_EAGAIN;
  }
  const Item& item = front();
  std::memcpy(out, &item.entry, sizeof item.entry);
  out->olen = item.bytes_lost;
  out->err = error_of(item.status);
  out->prov_errno = std::to_underlying(item.status);
  text_read_ = std::move(texts_.front());
  if (item.status == Status::cancelled) {
    // Programs read a cancellation into an entry that they never set, as other providers allow.
    out->err_data_size = 0;
  } else if (out->err_data_size == 0 || out->err_data == nullptr) {
    // Its size stays 0, so that an entry that is used again does not offer our own buffer to us.
    out->err_data = text_read_.data();
    out->err_data_size = 0;
  } else {
    text_read_.resize(std::min(text_read_.size(), out->err_data_size - 1));
    out->err_data_size = text_read_.size() + 1;
    std::memcpy(out->err_data, text_read_.c_str(), out->err_data_size);
  }
  pop_front();
  texts_.pop_front();
  return 1;
}

}  // namespace tern::fabric
