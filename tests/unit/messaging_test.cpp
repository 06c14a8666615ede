#include <algorithm>
#include <deque>
#include <list>
#include <tuple>

#include "proto/messaging/credit_ledger.hpp"
#include "proto/messaging/matching.hpp"
#include "support/pattern.hpp"
#include "support/property.hpp"

namespace tern::messaging {
namespace {

using test::check_property;

// Whether to add or to take, then a small tag, a source and a choice of mask.
using Step = std::tuple<bool, std::uint8_t, std::uint8_t, std::uint8_t>;

MatchKey key_in(const Step& step) {
  return {std::get<1>(step) % 4U, std::get<2>(step) % 3U};
}

Operation receive_in(const Step& step) {
  const unsigned style = std::get<3>(step);
  Operation receive(OperationKind::receive);
  receive.peer = style % 2 == 0 ? kAnyPeer : transport::make_handle(key_in(step).source, 1);
  receive.tag = key_in(step).tag;
  receive.detail = std::array{kExactTag, kExactTag, kAnyTag, Tag{1}}.at(style / 2 % 4);
  return receive;
}

template <class T, class Fits>
T* take_first(std::list<T*>& model, Fits fits) {
  const auto found = std::ranges::find_if(model, fits);
  T* taken = found != model.end() ? *found : nullptr;
  model.remove(taken);
  return taken;
}

TEST(Matching, PostedReceivesAgreeWithAPlainList) {
  check_property([](const std::vector<Step>& steps) {
    PostedReceives posted(steps.size() + 1, 1);
    std::deque<Operation> receives;
    std::list<Operation*> model;
    for (const Step& step : steps) {
      if (std::get<0>(step)) {
        Operation& receive = receives.emplace_back(receive_in(step));
        posted.add(receive);
        model.push_back(&receive);
      } else if (const MatchKey key = key_in(step); key.tag == 0 && model.size() % 2 == 0) {
        const auto names = [&](const Operation* one) { return slot_of(one->peer) == key.source; };
        const Operation* expected = take_first(model, names);
        RC_ASSERT(posted.take_naming(key.source) == expected);
      } else {
        const auto fits = [&](const Operation* one) {
          return Pattern::of(*one).matches(key_in(step));
        };
        const Operation* expected = take_first(model, fits);
        RC_ASSERT(posted.take(key_in(step)) == expected);
      }
    }
  });
}

TEST(Matching, UnexpectedMessagesAgreeWithAPlainList) {
  check_property([](const std::vector<Step>& steps) {
    UnexpectedMessages unexpected(steps.size() + 1, 1);
    std::deque<StoredRecord> messages;
    std::list<StoredRecord*> model;
    for (const Step& step : steps) {
      if (std::get<0>(step)) {
        StoredRecord& message = messages.emplace_back();
        mem::store(message.bytes.data(), wire::MessageRecord{{}, key_in(step).tag});
        message.slot = key_in(step).source;
        unexpected.add(message);
        model.push_back(&message);
      } else {
        const Pattern pattern = Pattern::of(receive_in(step));
        const auto fits = [&](const StoredRecord* one) {
          return pattern.matches({one->tag(), one->slot});
        };
        const StoredRecord* expected = take_first(model, fits);
        StoredRecord* found = unexpected.find(pattern);
        RC_ASSERT(found == expected);
        if (found != nullptr) {
          unexpected.remove(*found);
        }
      }
    }
  });
}

// Instructions are not counted here; a search that passed entries again would take minutes.
TEST(Matching, ExactTagsDoNotSlowWithAMillionEntriesInTheWay) {
  constexpr std::size_t kEntries = 1'000'000;
  UnexpectedMessages unexpected(kEntries, 1);
  PostedReceives posted(kEntries / 10, 1);
  std::vector<StoredRecord> messages(kEntries);
  std::deque<Operation> receives;
  for (std::size_t i = 0; i < kEntries; ++i) {
    // Half share one tag, and the rest have one each.
    const Tag tag = i % 2 == 0 ? 0 : i;
    mem::store(messages[i].bytes.data(), wire::MessageRecord{{}, tag});
    unexpected.add(messages[i]);
    if (i < kEntries / 10) {
      Operation& receive = receives.emplace_back(receive_in({}));
      receive.tag = tag;
      posted.add(receive);
    }
  }
  for (std::size_t i = kEntries - 1; i < kEntries; i -= 2) {
    ASSERT_EQ(unexpected.find({{i}}), &messages[i]);
    ASSERT_EQ(unexpected.find({{0, 5}}), nullptr);
    ASSERT_EQ(posted.take({i, 0}), i < receives.size() ? &receives[i] : nullptr);
  }
}

TEST(RecordStore, ARecordTakesExactlyItsCreditAndComesBackWhole) {
  RecordStore store(wire::credit_cost(wire::kLargestFrame));
  for (std::uint16_t size = sizeof(wire::RecordHeader); size <= wire::kLargestFrame; ++size) {
    test::Buffer bytes = test::pattern(size, size);
    const wire::RecordHeader header{wire::RecordType::part, 0, size, 0};
    mem::store(bytes.data(), header);
    StoredRecord& stored = store.store({header, bytes.data()});
    ASSERT_EQ(store.cells_in_use(), wire::credit_cost(size));
    ASSERT_TRUE(std::ranges::equal(store.read(stored).bytes(), bytes));
    store.free(stored);
    ASSERT_EQ(store.cells_in_use(), 0U);
  }
}

TEST(CreditLedger, NeverPromisesMoreThanTheBudget) {
  check_property([](const std::vector<std::tuple<std::uint8_t, std::uint8_t>>& steps) {
    constexpr std::uint32_t kBudget = 512;
    std::array<CreditAccount, 8> accounts{};
    CreditLedger ledger(kBudget);
    for (CreditAccount& account : accounts) {
      ledger.open(account);
    }
    for (const auto& [which, action] : steps) {
      CreditAccount& account = accounts.at(which % accounts.size());
      const std::uint32_t amount = account.outstanding;
      RC_ASSERT(!ledger.spend(account, amount + 1));
      if (action % 4 == 0) {
        ledger.request(account);
      } else if (action % 4 == 1) {
        ledger.note_freed(account, account.stored);
      } else {
        RC_ASSERT(ledger.spend(account, amount));
        ledger.note_stored(account, amount);
        ledger.top_up(account);
      }
      ledger.serve_waiting();
      std::uint32_t promised = 0;
      for (const CreditAccount& each : accounts) {
        promised += each.outstanding + each.stored;
      }
      RC_ASSERT(promised <= kBudget);
    }
  });
}

}  // namespace
}  // namespace tern::messaging
